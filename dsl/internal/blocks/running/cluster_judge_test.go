package running

import (
	"testing"

	"lmx/internal/entropy"
)

func TestAReplyMustNameOneVerdict(t *testing.T) {
	for _, want := range []opinion{
		{"Entailment.", entropy.Entailment, false},
		{"**CONTRADICTION**: a contradiction", entropy.Contradiction, false},
		{"It is neutral", entropy.Neutral, false},
		{"entailment, contradiction, or", entropy.Neutral, true},
		{"yes", entropy.Neutral, true},
		{"", entropy.Neutral, true},
	} {
		if got := parseOpinion(want.label); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
