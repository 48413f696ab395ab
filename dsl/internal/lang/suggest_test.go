package lang

import "testing"

func TestOnlyASlipGetsOneOfSeveralAlikeNames(t *testing.T) {
	for wrong, want := range map[string]string{
		"mlp_ot":   ` Did you mean "mlp_out"?`,
		"mlp_post": ` Did you mean one of "mlp_hidden", "mlp_out"?`,
		"resdiual": ` Did you mean "residual"?`,
		"z":        ` The choices are "mlp_hidden", "mlp_out", "residual".`,
	} {
		if got := Suggest(wrong, []string{"mlp_hidden", "mlp_out", "residual"}); got != want {
			t.Errorf("%s: got %s, want %s", wrong, got, want)
		}
	}
}
