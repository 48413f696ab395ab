package presenting

import (
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

var CheckBlock = &step.Schema{
	Type:  "check",
	Named: true,
	Doc:   "Something that the results must satisfy. If it fails, they are written all the same, and `lmx apply` ends with status 1.",
	Attributes: []step.Attribute{
		{Name: "condition", Type: lang.Bool, Required: true, Doc: "Must be true. A comparison with an undefined number fails."},
		{Name: "message", Type: lang.String, Doc: "What to say if it is not."},
	},
	Lenient:  "condition",
	Costly:   true,
	Presents: true,
	Build:    buildCheck,
}

func buildCheck(a *step.Args) (step.Result, error) {
	if !a.Ready() {
		return step.Result{}, nil
	}
	verdict := &step.Verdict{Passed: a.Bool("condition"), Message: a.String("message"), At: a.Range("condition")}
	if !a.Has("condition") {
		verdict.Message += " The condition has no value: a number in it may be undefined."
	}
	return step.Result{Verdict: verdict}, nil
}
