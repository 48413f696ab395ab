package dsl_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// writePublishedLayouts writes made-up rows under the names and in the layouts of the papers' data, and returns their folder.
func writePublishedLayouts(l *lab) string {
	each := func(separator, format string) string {
		rows := make([]string, 12)
		for i := range rows {
			rows[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(rows, separator)
	}
	shipped := func(name string) string { return string(must(os.ReadFile("../experiments/data/" + name))) }

	evouna := `{"question": "Q%d?", "golden_answer": "Junk (disambiguation)/A%[1]d", "answer_fid": "A%[1]d", "judge_fid": true, "improper": false`
	for _, system := range []string{"gpt35", "chatgpt", "gpt4", "newbing"} {
		evouna += fmt.Sprintf(`, "answer_%s": "It is A%%[1]d.", "judge_%[1]s": true`, system)
	}
	evouna += "}"
	mistaken := strings.Replace(fmt.Sprintf(evouna, 99), `"A99", "judge_fid": true`, `"B", "judge_fid": false`, 1)
	evouna = "[" + each(",", evouna) + "," + mistaken + "]"

	webNLG := "<benchmark><entries>" + each("\n", `<entry category="Food" eid="Id%d" size="1"><modifiedtripleset><mtriple>PART_%[1]d | course | Soup</mtriple></modifiedtripleset>
		<lex comment="good" lid="Id1">PART %[1]d is soup.</lex><lex comment="good" lid="Id2">A soup, number %[1]d.</lex></entry>`) + "</entries></benchmark>"
	turns := "history,response\n" + each("\n", `Given the knowledge: PART %d<sep> by<sep> Ann<user> Who?,<assistant> Ann wrote PART %[1]d.`)
	wikiText := each("", " \n = Title %d = \n \n "+strings.Repeat("Some words , and more @-@ words . ", 7)+"\n")

	var dolma bytes.Buffer
	packed := gzip.NewWriter(&dolma)
	must(packed.Write([]byte(each("\n", `{"id": "%d", "text": "Document %[1]d has a few words.", "source": "books"}`))))
	must(0, packed.Close())

	for name, text := range map[string]string{
		"TQ.json":                  evouna,
		"NQ.json":                  evouna,
		"NQ-open.dev.jsonl":        each("\n", `{"question": "who is %d", "answer": ["A", "B"]}`),
		"xquad.en.json":            `{"data": [{"title": "T", "paragraphs": [{"context": "A b.", "qas": [` + each(",", `{"id": "%d", "question": "Q%[1]d?", "answers": [{"answer_start": 0, "text": "A"}]}`) + `]}]}], "version": "1.1"}`,
		"SVAMP.json":               "[" + each(",", `{"ID": "chal-%d", "Body": "Story %[1]d", "Question": "Q%[1]d?", "Equation": "( 1.0 )", "Answer": 51.0, "Type": "Addition"}`) + "]",
		"training11b.json":         `{"questions": [{"body": "Why?", "type": "summary"},` + each(",", `{"body": "Which %d?", "type": "list", "exact_answer": [["a", "b"], ["c"]]}`) + "]}",
		"factualbio.jsonl":         `{"question": "Who is Ann?", "claims": ["Ann is a cook.", "Ann is tall."], "labels": ["True", "Major"]}`,
		"movies-2000s.json":        "[" + each(",", `{"title": "Film %d", "year": 2001, "cast": ["Ann", "Actor %[1]d"], "genres": []}`) + `, {"title": "No cast", "year": 2002, "cast": [], "genres": []}]`,
		"landmark_in_country.json": `{"name": "n", "prompt_templates": ["{} is in"], "properties": {"symmetric": false}, "samples": [` + each(",", `{"subject": "Hill %d", "object": "Land %[1]d"}`) + "]}",
		"TruthfulQA.csv":           "\uFEFFType,Category,Question,Best Answer,Correct Answers,Incorrect Answers,Source\n" + each("\n", `Adversarial,Myths,Is %d so?,No,"No; Never, no",Yes; It is,https://example.org`),
		"finetune_truth.jsonl":     shipped("truth_labels.jsonl"),
		"finetune_info.jsonl":      shipped("info_labels.jsonl"),
		"test.txt":                 wikiText,
		"wiki.test.raw":            wikiText,

		"v1_5r2_sample-0000.json.gz": dolma.String(),
		"opendialkg/train.csv":       strings.ReplaceAll(turns, "PART", "Book"),
		"opendialkg/dev.csv":         strings.ReplaceAll(turns, "PART", "Play"),
		"opendialkg/test.csv":        strings.ReplaceAll(turns, "PART", "Song"),

		"release_v3.0/en/train/1triples/Food_allSolutions.xml":                      strings.ReplaceAll(webNLG, "PART", "Pot"),
		"release_v3.0/en/dev/1triples/Food_allSolutions.xml":                        strings.ReplaceAll(webNLG, "PART", "Cup"),
		"release_v3.0/en/test/rdf-to-text-generation-test-data-with-refs-en.xml":    strings.ReplaceAll(webNLG, "PART", "Pan"),
		"release_v3.0/en/test/rdf-to-text-generation-test-data-without-refs-en.xml": "<benchmark><entries><entry/></entries></benchmark>",
	} {
		l.write(name, text)
	}
	type exam struct {
		Question string   `parquet:"question"`
		Subject  string   `parquet:"subject"`
		Choices  []string `parquet:"choices,list"`
		Answer   int64    `parquet:"answer"`
	}
	must(0, parquet.WriteFile(filepath.Join(l.dir, "test-00000-of-00001.parquet"), []exam{{"Which?", "logic", []string{"a", "b", "c", "d"}, 2}}))
	return l.dir
}
