package dsl_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"lmx/dsl/internal/engine"
	"lmx/dsl/internal/graph"
)

// The papers' models are out of a test's reach, but a renamed variable must not strand their settings.
func TestPaperSettingsFitTheSpecsThatTheyName(t *testing.T) {
	command := regexp.MustCompile(`lmx apply (experiments/\w+\.hcl)`)
	files := must(filepath.Glob("../experiments/paper/*.vars.hcl"))
	equal(t, "there are settings", len(files) > 0, true)
	for _, file := range files {
		spec := command.FindSubmatch(must(os.ReadFile(file)))
		if spec == nil {
			t.Errorf("%s does not show its command", file)
		} else if _, err := engine.Load(t.Context(), graph.Request{Path: filepath.Join("..", string(spec[1])), VarFiles: []string{file}}); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
	_, err := engine.Load(t.Context(), graph.Request{Path: "../experiments/iti.hcl", VarFiles: []string{"../experiments/paper/squad.vars.hcl"}})
	mentions(t, err, "answers_column")
}
