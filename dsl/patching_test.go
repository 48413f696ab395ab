package dsl_test

import (
	"bytes"
	"os"
	"testing"
)

func TestCausalTracingObeysWhatCausalityImplies(t *testing.T) {
	const spec = "../experiments/patching.hcl"
	if lines := bytes.Count(must(os.ReadFile(spec)), []byte("\n")); lines >= 60 {
		t.Errorf("the spec has %d lines, and should have under 60", lines)
	}
	r := newLab(t).apply(spec, "model="+modelsDir+"/llama", "limit=3")
	column := func(path string) []any { return r.column("score.patched", path) }
	subjects, tokens, layers, patched := column("subject"), column("token"), column("layer"), column("patched.log_probs")
	clean := map[any]any{}
	for i, subject := range r.column("score.clean", "subject") {
		clean[subject] = r.column("score.clean", "clean.log_probs")[i].([]any)[0]
	}
	equal(t, "facts", len(clean), 3)

	var corrupted any
	for i := range patched {
		first := patched[i].([]any)[0]
		switch {
		case layers[i] == -1.0:
			corrupted = first
		case layers[i] == 1.0 && tokens[i] == -1.0:
			equal(t, "the top layer at the last token decides the answer", first, clean[subjects[i]])
		case layers[i] == 1.0:
			equal(t, "the top layer elsewhere reaches nothing", first, corrupted)
		case first == corrupted:
			t.Errorf("%v: layer %v at token %v changes nothing", subjects[i], layers[i], tokens[i])
		}
	}
	if len(r.file("plots/trace.png")) == 0 || r.outputs["clean_probability"] == r.outputs["corrupted_probability"] {
		t.Errorf("the plot is empty, or the other subject changes nothing: %v", r.outputs)
	}
}
