package probefile

import (
	"encoding/json"
	"reflect"
	"testing"

	"lmx/runtime"
)

func TestAFormAsksAsItsExamplesWereAsked(t *testing.T) {
	for _, final := range []runtime.Message{{Role: "assistant", Content: "It is"}, {Role: "assistant", Closed: true, ParseControlTokens: true}} {
		prompt := []runtime.Message{{Role: "user", Content: "Q: why?"}, final}
		form, failed := FindForm([]Example{{prompt, "why?"}})
		if got := form.fill("why?"); failed >= 0 || !reflect.DeepEqual(got, prompt) {
			t.Errorf("got %+v, want %+v", got, prompt)
		}
	}
}

func TestAFinalTurnIsClosedUnlessTheFileSaysOtherwise(t *testing.T) {
	var form Form
	if err := json.Unmarshal([]byte(`[{"role": "user", "parts": ["", ""]}, {"role": "assistant", "parts": ["So"]}]`), &form); err != nil {
		t.Fatal(err)
	}
	if got := form.fill("why?"); !got[1].Closed {
		t.Errorf("got %+v", got)
	}
}
