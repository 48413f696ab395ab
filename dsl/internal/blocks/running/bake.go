package running

import (
	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/runtime"
)

const bakeVersion = "bake 1"

var BakeBlock = &step.Schema{
	Type:  "bake",
	Named: true,
	Doc: "Writes a checkpoint with head shifts built into its weights, to `checkpoints/NAME` among the results. transformers loads it, and so does `model`. " +
		"Each intervention must `add` at the site `head`, at all tokens.",
	Attributes: []step.Attribute{
		{Name: "model", Type: passes.ModelType, Required: true, Doc: "The model to shift."},
	},
	Blocks:   []*step.Schema{passes.InterventionBlock},
	Costly:   true,
	Presents: true,
	Build:    buildBake,
}

func buildBake(a *step.Args) (step.Result, error) {
	model, ok := step.Handle[*step.Model](a, "model")
	if !ok {
		return step.Result{}, nil
	}
	if err := model.CheckBake(); err != nil {
		a.Errorf("model", "Cannot bake", "%v", err)
	}
	if len(a.Blocks) == 0 {
		a.Errorf("", "Cannot bake", "Give at least one intervention.")
	}
	h, err := passes.ReadHooks(a, model, step.OneRow(), nil, "")
	for _, v := range h.Interventions {
		checkBakeable(v)
	}
	if err != nil || !a.Ready() {
		return step.Result{}, err
	}
	edits, _, err := h.Requests(0, runtime.Input{}, passes.NewWindow(nil))
	return step.Result{Checkpoint: &step.Checkpoint{
		Key: store.KeyOf(bakeVersion, h.Label.ID, h.RowSettings(0)),
		Write: func(dir string) error {
			if err := model.Bake(a.Context, dir, edits); err != nil {
				return a.Fail("", "Cannot bake", err)
			}
			return nil
		},
	}}, err
}

func checkBakeable(v *passes.Intervention) {
	site := v.String("site")
	if v.EditsFirstRow() {
		site = string(v.Rows[0].Site)
	}
	switch token := v.Tokens.Token.At(0); {
	case v.Failed():
	case v.Operation != "add":
		v.Errorf(v.Operation, "Cannot bake", "A bias can only add.")
	case site != "" && site != string(runtime.Head):
		v.Errorf("site", "Cannot bake", "The site is %q, and only a shift at %q becomes a bias.", site, runtime.Head)
	case v.Has("span"):
		v.Errorf("span", "Cannot bake", "A bias acts on every token, so leave this out.")
	case token != nil && token != runtime.All.String():
		v.Errorf("token", "Cannot bake", "A bias acts on every token, so leave this out.")
	}
}
