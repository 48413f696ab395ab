package dsl_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lmx/dsl/internal/engine"
	"lmx/dsl/internal/graph"
)

// A documentedRun is a command of the docs that gives a spec some of the papers' settings.
type documentedRun struct {
	spec     string
	varFiles []string
	dataset  string // the user's own copy, if the command names one
}

func documentedRuns() map[string]documentedRun {
	command := regexp.MustCompile(`lmx apply experiments/(\w+)\.hcl((?:\\\n#?|.)*)`)
	varFile, dataset := regexp.MustCompile(`--var-file (experiments/\S+)`), regexp.MustCompile(`--var dataset=(\S+)`)
	pages, runs := append(must(filepath.Glob("../experiments/paper/*.hcl")), "../README.md"), map[string]documentedRun{}
	for _, page := range must(fs.Glob(os.DirFS(".."), "docs/*/*.md")) {
		pages = append(pages, "../"+page)
	}
	for _, page := range pages {
		for _, found := range command.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			run, name := documentedRun{spec: found[1]}, found[1]
			for _, file := range varFile.FindAllStringSubmatch(found[2], -1) {
				run.varFiles, name = append(run.varFiles, "../"+file[1]), name+"+"+strings.TrimSuffix(path.Base(file[1]), ".vars.hcl")
			}
			if own := dataset.FindStringSubmatch(found[2]); own != nil {
				run.dataset = own[1]
			}
			if len(run.varFiles) > 0 {
				runs[name] = run
			}
		}
	}
	return runs
}

// smallSettings replace each spec's models and sizes. They leave its data's layout and its prompts to the settings under test.
func smallSettings(spec string) []string {
	llama, classifier := "model="+modelsDir+"/llama", modelsDir+"/bart-classifier"
	answers := slices.Concat(tinyModels, []string{"limit=6", "samples=2", "max_tokens=1", "probe_c=1", "shots=1"})
	graded := append(slices.Clone(answers), "grader="+modelsDir+"/flan-t5")
	return map[string][]string{
		"sep":              graded,
		"semantic_entropy": append(slices.Clone(graded), "p_true_shots=1"),
		"sep_transfer":     answers,
		"correctness":      {"model=" + modelsDir + "/flan-t5", "limit=2"},
		"longform":         append(slices.Clone(tinyModels), "max_tokens=2", "checks=1", "answers=1", "requests=1"),
		"familiarity":      {llama, "max_tokens=1"},
		"iti": {llama, "limit=8", "top_heads=2", "sweep_limit=1", "rivals_limit=1", "answers_limit=1", "transfer_limit=1",
			"documents_limit=1", "main_limit=2", "shots=1", "sweep_heads=[1]", "sweep_alphas=[5]", "shuffles=1"},
		"iti_judged": {llama, "judge_model=" + classifier, "limit=1", "fit_questions=5", "judge_rows=32", "shots=1", "max_tokens=1",
			"judge_training={epochs=1, learning_rate=1e-3}"},
		"critic":      tinyCritic("limit=1", "max_tokens=2", "generator_texts=2", "critic_texts={train=2, dev=1, test=1}", "negatives=1", `critics=["base"]`),
		"narrativity": {llama, "writer=" + modelsDir + "/llama", "attempts=1", "limit=1", "interference_length=1"},
		"simplicial":  {llama, "limit=64", "simplices=2"},
		"patching":    {llama, "limit=1"},
		"perplexity":  {llama},
	}[spec]
}

// readingFrom makes some settings read each published file from a folder, with no checksum.
func readingFrom(folder, settings string) string {
	settings = regexp.MustCompile(`"[0-9a-f]{64}"`).ReplaceAllString(settings, "null")
	return regexp.MustCompile(`"(https|hf)://[^"]+"`).ReplaceAllStringFunc(settings, func(quoted string) string {
		return strconv.Quote(filepath.Join(folder, path.Base(strings.Trim(quoted, `"`))))
	})
}

func TestEveryDocumentedRunOfThePapersSettings(t *testing.T) {
	runs, shown := documentedRuns(), map[string]bool{}
	data := writePublishedLayouts(newLab(t))
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		run := runs[name]
		for _, file := range run.varFiles {
			shown[file] = true
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, spec, vars := newLab(t), "../experiments/"+run.spec+".hcl", smallSettings(run.spec)
			if _, err := engine.Load(t.Context(), graph.Request{Path: spec, VarFiles: run.varFiles}); err != nil {
				t.Fatal(err)
			}
			for i, file := range run.varFiles {
				l.VarFiles = append(l.VarFiles, l.write(fmt.Sprint(i, ".vars.hcl"), readingFrom(data, string(must(os.ReadFile(file))))))
			}
			if run.dataset != "" {
				vars = append(vars, "dataset="+filepath.Join(data, run.dataset))
			}
			r := l.apply(spec, vars...)
			equal(t, "a model ran, and there are outputs", r.manifest.TokensComputed > 0 && len(r.outputs) > 0, true)
		})
	}
	for _, file := range must(filepath.Glob("../experiments/paper/*.vars.hcl")) {
		equal(t, "a command shows "+file, shown[filepath.ToSlash(file)], true)
	}
}

func TestAnotherSpecsSettingsAreRefused(t *testing.T) {
	_, err := engine.Load(t.Context(), graph.Request{Path: "../experiments/iti.hcl", VarFiles: []string{"../experiments/paper/squad.vars.hcl"}})
	mentions(t, err, "answers_column")
}
