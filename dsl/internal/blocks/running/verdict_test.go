package running

import "testing"

func TestAVerdictIsStatedAndNotJustMentioned(t *testing.T) {
	verdicts := []string{"yes", "no", "entailment", "neutral", "contradiction", "4", "4.5"}
	for want, replies := range map[string][]string{
		"yes":        {"yes", " Yes.\n", "**Yes**, there is no difference.", "Answer: \"YES\"", "Yes - both name Paris.", "<think>No.</think>\nYes", "Yes (it is)"},
		"no":         {"No, the proposed answer cannot be right.", "They differ.\n\n**Answer:** No", "The correct answer is **no**."},
		"entailment": {"Entailment. The first implies the second.", "The first implies the second, so it is entailment."},
		"4.5":        {"4.5", "Score: 4.5."},
		"": {
			"", "I have no way to know.", "Not sure.", "Yesterday", "not entailment", "Non-entailment", "No entailment", "Entailment?", "Yes/No", "No-one knows.",
			"Yes or no.", "Yes, and no.", "Yes. Wait, no.", "entailment, contradiction, or neutral", "Respond with entailment, contradiction, please.",
			"No, I can’t help with that.", "I'm sorry, no.", "I cannot say whether it is entailment.", "I don't know whether it is entailment",
		},
	} {
		for _, reply := range replies {
			if got := readVerdict(reply, verdicts); got != want {
				t.Errorf("%q is read as %q, want %q", reply, got, want)
			}
		}
	}
}
