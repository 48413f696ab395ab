package fitting

import (
	"bytes"
	"path/filepath"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/probefile"
	"lmx/dsl/internal/step"
	"lmx/internal/secret"
	"lmx/internal/table"
)

var saveBlock = &step.Schema{
	Type: "save",
	Doc: "Fits the probe once more, to all rows, and writes it to `probes/NAME.safetensors` among the results, for `ask` and `lmx ask`. " +
		"Its layer is the best on validation rows over all folds, and its out-of-fold logits choose its `c` and calibrate it. The features must be captured by one `generate` with no intervention or guide, " +
		"at `last_prompt` or `last_generated`. The probe can have no `by` and no classes.",
	Attributes: []step.Attribute{
		{Name: "question", Type: lang.String, PerRow: true, Required: true, Doc: "The only part of the prompt that differs between rows. The rest is saved."},
	},
}

// checkSave returns the question of a probe's save block, if it has one.
func (p *prober) checkSave() (block *step.Args, question *lang.RowExpr) {
	for _, block = range p.Nested("save") {
		if question = block.Row("question", p.over); !p.isSingle() {
			block.Errorf("", "Cannot save the probe", "A saved probe predicts a bool or a number, with no \"by\".")
		}
	}
	return block, question
}

// save returns the probe's file, or nil if there are too few rows of a class to fit one.
func (p *prober) save() ([]byte, error) {
	block, question := p.checkSave()
	if block == nil || p.Failed() {
		return nil, nil
	}
	final, err := p.finalReadout()
	if err != nil {
		return nil, err
	}
	if final == nil {
		p.Session.Display.Printf("Warning: %s: no probe is saved, since there are too few rows of one class", p.Address)
		return nil, nil
	}
	at, form, err := p.findForm(block, question, final)
	if err != nil {
		return nil, err
	}

	r, capture := at.Request, at.Capture
	file := &probefile.Probe{
		Model:      probefile.Model{Source: at.Model.Source, Revision: at.Model.Revision(), SHA256: at.Model.Digests},
		Form:       form,
		Generation: probefile.Generation{MaxTokens: r.MaxTokens, Stop: r.Stop, IgnoreEOS: r.IgnoreEOS, Temperature: r.Temperature, TopK: r.TopK, TopP: r.TopP},
		State:      probefile.State{Site: string(capture.Site), Token: capture.Position.String(), Offset: capture.Offset, Encoder: capture.Encoder},
		Training:   probefile.Training{Positives: final.target.positives, Negatives: final.target.negatives, Threshold: final.target.threshold},
		Intercept:  final.fit.Intercept, Weights: final.fit.Weights.Values(),
		Fit: probefile.Fit{C: p.penaltyOf(final.fit), Calibration: final.fit.Calibration},
	}
	if capture.Site.Layered() {
		file.State.Layers = final.layers()
	}
	features := final.tensors[0]
	file.State.Experts, file.State.Neurons = features.Experts, features.Neurons
	if part, ok := final.head.(int64); ok && features.Heads != nil {
		file.State.Heads = []int{int(part)}
	} else if ok {
		file.State.Experts = []int{int(part)}
	}
	if file.Model.Revision == "" {
		if file.Model.Source, err = filepath.Abs(file.Model.Source); err != nil {
			return nil, err
		}
	}
	// With a placeholder in its prompt, the probe would read other states than those that it was fitted to.
	if secret.Rewrite(file, p.Session.Secrets.Hide) != file {
		return nil, lang.Errorf(block.Range(""), "Cannot save the probe",
			"Its file would hold a credential or a sensitive value, which is in the prompt or in the model's source. Take it out, or set sensitive = false on its variable.")
	}
	var content bytes.Buffer
	err = file.Write(&content)
	return content.Bytes(), err
}

// findForm checks that any question can be asked as the rows' were, and returns how.
func (p *prober) findForm(block *step.Args, question *lang.RowExpr, final *readout) (first step.Recipe, _ probefile.Form, err error) {
	questions, err := question.Present()
	if err != nil {
		return first, nil, err
	}
	first = p.Session.Recipes[final.tensors[0]]
	examples := make([]probefile.Example, len(final.tensors))
	for row, t := range final.tensors {
		at := p.Session.Recipes[t]
		if reason := whyNotPortable(at, first); reason != "" {
			return first, nil, lang.Errorf(block.Range(""), "Cannot save the probe", "Its features, %q, %s.", final.name, reason)
		}
		examples[row] = probefile.Example{Prompt: at.Messages(), Question: table.Text(questions[row])}
	}
	form, failed := probefile.FindForm(examples)
	if failed >= 0 {
		return first, nil, lang.Errorf(question.Range(), "Cannot save the probe",
			"The prompts must hold this text, and differ in nothing else. That fails for %s. Make \"question\" all of the part that varies.",
			lang.DescribeRow(p.over, failed))
	}
	return first, form, nil
}

func whyNotPortable(r, first step.Recipe) string {
	switch {
	case r.Block == nil || r.Block != first.Block:
		return "must all come from one capture of one generate block"
	case r.Obstacle == "" && r.Capture.Position != first.Capture.Position:
		return passes.NotAtOneToken
	}
	return r.Obstacle
}
