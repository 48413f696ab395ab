package running

import (
	"testing"

	"lmx/internal/entropy"
)

func TestAReplyMustNameOneVerdict(t *testing.T) {
	for _, want := range []struct {
		reply    string
		verdict  entropy.Verdict
		unparsed bool
	}{
		{"Entailment.", entropy.Entailment, false},
		{"**CONTRADICTION**: a contradiction", entropy.Contradiction, false},
		{"It is neutral", entropy.Neutral, false},
		{"entailment, contradiction, or", entropy.Neutral, true},
		{"yes", entropy.Neutral, true},
		{"", entropy.Neutral, true},
	} {
		if got := parseOpinion(want.reply); got != (opinion{label: want.reply, verdict: want.verdict, unparsed: want.unparsed}) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
