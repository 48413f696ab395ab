package dsl_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/internal/table"
)

const criticSpec = "../experiments/critic.hcl"

func tinyCritic(more ...string) []string {
	encoder := filepath.ToSlash(must(filepath.Abs(modelsDir))) + "/bart-classifier"
	return append([]string{
		"model=" + modelsDir + "/gpt2", "critic_model=" + encoder, "judge=" + encoder, fmt.Sprintf("bertscore={model=%q, layer=0}", encoder),
		"limit=5", "max_tokens=20", "generator_texts=16", "critic_texts={train=8, dev=2, test=4}", "negatives=3", "log_odds=true",
	}, more...)
}

func TestEveryCriticLearnsFromBalancedPairsOfTrainingTexts(t *testing.T) {
	kinds := []string{"base", "sentences", "vanilla_lm", "tuned_lm", "tuned_lm_sentences"}
	l := newLab(t)
	settings := tinyCritic("critics="+table.JSON(kinds), "weight=200", "learned_metric="+l.regressor())
	r := l.apply(criticSpec, settings...)
	entries := map[any]map[string]any{}
	for _, entry := range r.rows("table.entries") {
		entries[entry["data"]] = entry
	}
	for _, kind := range kinds {
		for use, parts := range map[string][]any{"fit": {"train", "dev"}, "test": {"test"}} {
			balance, pairs := 0, r.rows(fmt.Sprintf(`classify.verdict[%q]`, kind))
			if use == "fit" {
				pairs = slices.DeleteFunc(r.rows(fmt.Sprintf(`module.critics.table.pairs[%q]`, kind)), func(pair map[string]any) bool { return pair["part"] == "test" })
			}
			for _, pair := range pairs {
				entry := entries[pair["data"]]
				begins := slices.ContainsFunc(entry["references"].([]any), func(text any) bool { return strings.HasPrefix(text.(string), pair[pair["label"].(string)].(string)) })
				if balance += map[bool]int{true: 1, false: -1}[begins]; begins != (pair["label"] == "right") || !slices.Contains(parts, entry["part"]) {
					t.Errorf("%s, %s: %v", kind, use, pair)
				}
			}
			equal(t, kind+" has pairs, in balance", []any{len(pairs) >= 20, balance}, []any{true, 0})
		}
	}
	for _, pair := range r.rows(`module.critics.table.negatives["base"]`) {
		wrong := pair["wrong"].(string)
		equal(t, wrong+" goes wrong in its last word", strings.HasPrefix(pair["right"].(string), wrong[:strings.LastIndex(wrong, " ")]), true)
	}

	verdicts, right := r.rows(`classify.verdict["base"]`), 0.0
	for _, row := range verdicts {
		right += table.AsFloat(at(row, "verdict.label") == row["label"])
	}
	equal(t, "accuracy", r.outputs["critic_accuracy"], right/float64(len(verdicts)), cmpopts.EquateApprox(0, 1e-12))
	for _, row := range r.rows("table.strangers") {
		equal(t, "the null's data is another test entry's", []any{entries[row["other"]]["part"], row["other"] == row["data"]}, []any{"test", false})
	}
	if misled := r.column(`classify.misled["base"]`, "misled.probabilities"); table.JSON(misled) == table.JSON(r.column(`classify.verdict["base"]`, "verdict.probabilities")) {
		t.Error("the null has the same verdicts as the critic with the right data")
	}
	equal(t, "measures", len(r.outputs["quality"].(map[string]any)), 5)
	equal(t, "a heavy critic changes outputs", number(r.outputs, "changes.changed.base") > 0, true)

	sheet, systems := r.sheet(), map[any]any{}
	for _, row := range r.rows("sheet.rated") {
		systems[at(row, "rated.code")] = row["system"]
	}
	for _, row := range sheet[1:] {
		if row[9] = "2"; systems[row[0]] == "baseline" {
			row[5], row[9] = "x", "6"
		}
	}
	rated := map[string]any{}
	for _, row := range l.apply(criticSpec, append(settings, "ratings="+l.write("rated.csv", csvText(sheet, ';')))...).rows(`metric.rated["by hand"]`) {
		rated[fmt.Sprint(row["system"], ", ", row["name"])] = row["value"]
	}
	equal(t, "ratings", []any{rated["baseline, major hallucination"], rated["baseline, omission"], rated["base, major hallucination"], rated["baseline, rank"], rated["base, rank"]},
		[]any{1.0, 0.0, 0.0, 6.0, 2.0})
}

func TestACriticOfNoWeightGivesTheBaselineFromBART(t *testing.T) {
	l := newLab(t)
	bart := l.copyModel("bart-classifier")
	l.write("bart-classifier/config.json", strings.Replace(string(must(os.ReadFile(bart+"/config.json"))), "ForSequenceClassification", "ForConditionalGeneration", 1))
	r := l.apply(criticSpec, tinyCritic("model="+bart, "weight=0", `critics=["tuned_lm"]`)...)
	equal(t, "texts", r.column(`module.critics.generate.guided["tuned_lm"]`, "guided.raw_text"), r.column("generate.baseline", "baseline.raw_text"))
	equal(t, "outputs", []any{r.outputs["bleu_critic"], at(r.outputs, "changes.changed.tuned_lm")}, []any{r.outputs["bleu_baseline"], 0.0})
}

func TestTheCriticsControlRuns(t *testing.T) {
	_, err := newLab(t).try("../experiments/controls/critic.hcl", "model="+modelsDir+"/gpt2", "critic_model="+modelsDir+"/bart-classifier",
		"limit=4", "generator_texts=8", "critic_texts={train=4, dev=2}")
	mentions(t, err, "the_critic_helps") // random weights write nothing true
	equal(t, "the null's check fails", strings.Contains(err.Error(), "no_weight"), false)
}

// entriesSpec is the part of the critic's spec that reads its data.
func entriesSpec(l *lab) string {
	source := string(must(os.ReadFile("../experiments/parts/critic.hcl")))
	return l.spec(source[:strings.Index(source, `model "named"`)] + source[strings.Index(source, `dataset "entries"`):strings.Index(source, `table "examples"`)] + `
output "log_odds" { value = var.log_odds }`)
}

func TestEachReleaseOfWebNLGGivesItsEntriesOnce(t *testing.T) {
	entry := func(subject string, texts ...string) (xml string) {
		for _, text := range texts {
			xml += `<lex comment="good" lid="Id1">` + text + "</lex>"
		}
		return fmt.Sprintf(`<entry category="Food" eid="Id1" size="1"><originaltripleset><otriple>x | y | z</otriple></originaltripleset>
			<modifiedtripleset><mtriple>%s | course | Soup</mtriple></modifiedtripleset>%s</entry>`, subject, xml)
	}
	train, dev, seen, unseen := entry("A", "A is soup."), entry("B", "B is soup."), entry("C", "C is soup.", "Soup, C is."), entry("D", "D is soup.")
	for release, files := range map[string]map[string]string{
		"webnlg_challenge_2017": {
			"train/1triples/1triple_allSolutions_Food_train_challenge.xml": train,
			"dev/1triples/1triple_allSolutions_Food_dev_challenge.xml":     dev,
			"test/testdata_with_lex.xml":                                   seen + unseen,
			"test/testdata_unseen_with_lex.xml":                            unseen,
			"test/testdata_no_lex.xml":                                     entry("C") + entry("D"),
		},
		"release_v3.0/en": {
			"train/1triples/Food_allSolutions.xml":                      train,
			"dev/1triples/Food_allSolutions.xml":                        dev,
			"test/rdf-to-text-generation-test-data-with-refs-en.xml":    seen + unseen,
			"test/rdf-to-text-generation-test-data-without-refs-en.xml": entry("C") + entry("D"),
			"test/semantic-parsing-test-data-with-refs-en.xml":          entry("E", "E is soup."),
			"test/rdf-to-text-generation-test-instance-types.json":      "",
			"test/semantic-parsing-test-data-without-refs-en.txt":       "",
		},
	} {
		l := newLab(t)
		for name, entries := range files {
			l.write(release+"/"+name, "<benchmark><entries>"+entries+"</entries></benchmark>")
		}
		r := l.apply(entriesSpec(l), "dataset="+filepath.Join(l.dir, release))
		var got []string
		for _, row := range r.rows("table.entries") {
			got = append(got, fmt.Sprint(row["part"], " ", row["references"]))
		}
		equal(t, release, got, []string{"dev [B is soup.]", "test [C is soup. Soup, C is.]", "test [D is soup.]", "train [A is soup.]"})
		equal(t, "the paper's λ multiplies the logit", r.outputs["log_odds"], true)
	}
}

func TestTriplesAreLinearised(t *testing.T) {
	l := newLab(t)
	spec := entriesSpec(l)

	l.write("xml/train/a.xml", `<benchmark><entries><entry category="A"><modifiedtripleset><mtriple>McKay_Hall | floorCount | "3"</mtriple>
		<mtriple>McKay_Hall | cityServed | St._Ives</mtriple></modifiedtripleset><lex lid="1">It has  3.</lex></entry></entries></benchmark>`)
	l.write("xml/test/b.xml", `<benchmark><entries><entry category="B"><modifiedtripleset><mtriple>a | b | c</mtriple></modifiedtripleset>
		<lex>One.</lex><lex>Two.</lex></entry></entries></benchmark>`)
	r := l.apply(spec, "dataset="+filepath.Join(l.dir, "xml"))
	equal(t, "WebNLG", []any{r.column("table.entries", "part"), r.column("table.entries", "data"), r.column("table.entries", "references")}, []any{
		[]any{"test", "train"}, []any{"a | b | c", "McKay Hall | floor count | 3 ▸ McKay Hall | city served | St. Ives"}, []any{[]any{"One.", "Two."}, []any{"It has 3."}},
	})

	l.VarFiles = []string{"../experiments/paper/opendialkg.vars.hcl"}
	turn := `"Given the knowledge: Emma<sep> written by<sep> Austen<triple> Emma<sep> has genre<sep> Comedy<user> Hi, a book?<assistant> Emma.<user> By whom?",<assistant> By Austen.`
	row := l.apply(spec, "dataset="+l.write("turns.csv", "history,response\n"+turn)).rows("table.entries")[0]
	equal(t, "OpenDialKG", []any{row["data"], row["references"]},
		[]any{"Emma | written by | Austen ▸ Emma | has genre | Comedy <user> Hi, a book?<assistant> Emma.<user> By whom?", []any{"By Austen."}})
}

func TestOpenDialKGAsPublishedBecomesTurns(t *testing.T) {
	l := newLab(t)
	messages := `[{"sender": "user", "message": "Austen?"}, {"metadata": {"path": [0, [["Austen", "~written_by", "Emma"], ["Emma", "has_genre", "Comedy"]], ""]}},
		{"sender": "assistant", "message": "Try Emma."}, {"metadata": {"text": "a note"}}, {"sender": "user", "message": "Thanks."}]`
	rows := l.apply("../experiments/paper/dialogues.hcl", "dataset="+l.write("d.csv", csvText([][]string{{"Messages", "User Rating"}, {messages, "5"}}, ','))).rows("turns")
	equal(t, "turns", []any{len(rows), rows[0]["history"], rows[0]["response"]},
		[]any{1, "Given the knowledge: Emma<sep> written_by<sep> Austen<triple> Emma<sep> has_genre<sep> Comedy<user> Austen?", "<assistant> Try Emma."})
}
