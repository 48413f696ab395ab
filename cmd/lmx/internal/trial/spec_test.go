package trial

import (
	"testing"

	"pgregory.net/rapid"

	"lmx/dsl"
)

func TestAnyPromptSurvivesItsSpec(t *testing.T) {
	session, err := dsl.OpenSession(dsl.Options{CacheDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	rapid.Check(t, func(r *rapid.T) {
		prompt := rapid.StringOf(rapid.RuneFrom([]rune("$%{}\"\\\n\r\t\x00\x1b\u202e\u2028\U000e0001e\u0301😀 u"))).Draw(r, "prompt")
		run, err := session.Run(t.Context(), `output "prompt" { value = `+quote(prompt)+` }`, nil)
		if err != nil || run.Outputs["prompt"] != prompt {
			r.Fatalf("%s gives %+v, %v", quote(prompt), run, err)
		}
	})
}
