package blocks

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
	"lmx/runtime/tensor"
)

// The names that a formula in a pass has, beside the spec's.
const (
	ownVariable       = "x"
	captureVariable   = "capture"
	tokenVariable     = "token"
	layerVariable     = "layer"
	companionVariable = "companion"
	paramVariable     = "param"
	averageVariable   = "average"
	logitsVariable    = "logits"
	logProbVariable   = "log_prob"
)

var (
	hookVariables = []string{ownVariable, captureVariable, tokenVariable, layerVariable, companionVariable, paramVariable, lang.LetVariable}
	letAttribute  = step.Attribute{
		Name: "let", Type: lang.MapOf(lang.Any), PerRow: true, Provides: append(slices.Clip(hookVariables), logitsVariable, logProbVariable),
		Doc: "Names steps of the expression, which reads them as `let.NAME`. Each may use those written before it.",
	}
)

// A hookScope is what the formulas of one step's hooks share.
type hookScope struct {
	model      *step.Model
	over       *table.Table
	captures   []*capture
	companions []*companion
	// A fit lends its hooks its own lets and parameters.
	lets     []lang.Part
	provided map[string]cty.Value
}

func readLets(b *step.Args, over *table.Table) []lang.Part {
	if b.Expr("let") == nil {
		return nil
	} else if _, isWrittenOut := lang.Written(b.Expr("let")).(*hclsyntax.ObjectConsExpr); !isWrittenOut {
		b.Errorf("let", "Wrong type", "\"let\" must be written as an object, such as { p = softmax(x, \"vocab\") }.")
		return nil
	}
	lets, _, diags := lang.Parts("let", b.Expr("let"), b.Scope, over)
	b.Report(diags)
	return lets
}

// A formula is an attribute that is computed in the pass.
type formula struct {
	*lang.Formula
	*hookScope
	args  *step.Args
	reads []*capture
	// last is the result for the row before, which serves again if that is all that the formula sees.
	last      *rowFormula
	lastPlace []any
}

// A rowFormula is a formula as one row has it.
type rowFormula struct {
	*lang.Tensor
	reads []*capture // its own, and those of the values that it reads
	key   store.Key
}

// newFormula returns nil if the attribute is not written.
func (s *hookScope) newFormula(b *step.Args, name string, lets []lang.Part) *formula {
	if b.Expr(name) == nil {
		return nil
	}
	f := &formula{Formula: lang.NewFormula(lang.Part{Name: name, Expr: b.Expr(name)}, slices.Concat(s.lets, lets), b.Scope, s.over), hookScope: s, args: b}
	var names []string
	for _, c := range s.captures {
		names = append(names, c.Name)
	}
	for i, name := range f.Names(captureVariable) {
		if at := slices.Index(names, name); at < 0 {
			b.Report(lang.Errorf(f.References(captureVariable)[i].SourceRange(), "Unknown capture", "This step has no capture named %q that can be read here.%s", name, lang.Suggest(name, names)))
		} else if c := s.captures[at]; !slices.Contains(f.reads, c) {
			f.reads, c.isRead = append(f.reads, c), true
		}
	}
	return f
}

// checkReads refuses the captures that a formula at some place cannot read.
func (f *formula) checkReads(p *place, at runtime.Capture, isEdit bool) {
	for _, c := range f.allReads() {
		read, m := c.resolve(step.AnyRow)
		if c.tokens.isGiven() && (p == nil || !c.isAtTokensOf(p)) {
			f.args.Errorf(f.Name, "Invalid read", "%q reads a capture at its own token, and the capture %q is of other tokens. Give that one no \"token\" or \"span\", or the same as here. "+
				"For another token's activations, capture them in an earlier step.", f.Name, c.Name)
		} else if m != nil || at.Site == "" || !c.Known("site", "encoder") || !c.layers.Known(step.AnyRow) {
			continue // the run checks it
		} else if c.labels != nil {
			f.args.Errorf(f.Name, "Invalid read", "The capture %q has labels, which are summed after the pass.", c.Name)
		} else if err := f.model.CheckRead(at, isEdit, read.Capture); err != nil {
			f.args.Errorf(f.Name, "Invalid read", "The capture %q cannot be read here: %v.", c.Name, err)
		}
	}
}

func (f *formula) allReads() (all []*capture) {
	for _, c := range f.reads {
		if all = append(all, c); c.value != nil {
			all = append(all, c.value.allReads()...)
		}
	}
	return all
}

// passInput returns one of the tensors that a pass gives a formula.
func passInput(name string, shape tensor.Shape, origin lang.Origin) cty.Value {
	return (&lang.Tensor{Tensor: tensor.Input(name, shape), Origin: origin, InPass: true}).Value()
}

// variables returns what the formula has for a row, given those that are particular to its attribute.
func (f *formula) variables(row int, own map[string]cty.Value) (map[string]cty.Value, hcl.Diagnostics) {
	if f.model == nil {
		return f.provided, nil
	}
	vocabulary := func(model *step.Model) tensor.Shape {
		return tensor.Shape{{Name: string(runtime.VocabAxis), Size: model.Info().Vocabulary}}
	}
	token := map[string]cty.Value{
		"position": passInput(runtime.InputPosition, nil, lang.Origin{}), "id": passInput(runtime.InputID, nil, lang.Origin{}),
		"counts": passInput(runtime.InputCounts, vocabulary(f.model), lang.Origin{}),
	}
	if _, isLoss := own[logitsVariable]; isLoss {
		token["next"] = passInput(runtime.InputNext, nil, lang.Origin{})
	}
	captures, companions := map[string]cty.Value{}, map[string]cty.Value{}
	for _, c := range f.reads {
		if captures[c.Name] = c.input(row, captureVariable+"."+c.Name); c.value == nil {
			continue
		}
		value, diags := c.value.evaluate(row, map[string]cty.Value{ownVariable: captures[c.Name]})
		if captures[c.Name] = value; diags.HasErrors() {
			return nil, diags
		}
	}
	for _, c := range f.companions {
		companions[c.Name] = passInput(runtime.InputCompanion+c.Name, vocabulary(c.model), lang.Origin{})
	}
	all := map[string]cty.Value{tokenVariable: lang.Object(token), captureVariable: lang.Object(captures), companionVariable: lang.Object(companions)}
	maps.Copy(all, f.provided)
	maps.Copy(all, own)
	return all, nil
}

func (f *formula) evaluate(row int, own map[string]cty.Value) (cty.Value, hcl.Diagnostics) {
	variables, diags := f.variables(row, own)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	return f.At(row, variables)
}

// check returns the formula's result for any row, or nil if that is null or of unknown shape.
func (f *formula) check(own map[string]cty.Value) *lang.Tensor {
	if f.args.Failed() {
		return nil
	}
	value, diags := f.evaluate(step.AnyRow, own)
	t, more := f.Tensor(step.AnyRow, value)
	f.args.Report(append(diags, more...))
	return t
}

// at evaluates the formula for a row whose place has the given identity. It is nil if the result is null, or after a mistake.
func (f *formula) at(row int, place any, own func() map[string]cty.Value) *rowFormula {
	reads, places := f.allReads(), []any{place}
	readsRow := f.ReadsRow()
	for _, c := range reads {
		places, readsRow = append(places, c.rows[row]), readsRow || c.value != nil && c.value.ReadsRow()
	}
	if !readsRow && slices.Equal(places, f.lastPlace) {
		return f.last
	}
	value, diags := f.evaluate(row, own())
	t, more := f.Tensor(row, value)
	if f.args.Report(append(diags, more...)); t == nil || f.args.Failed() {
		return nil
	}
	digest, err := t.Digest()
	if err != nil {
		f.args.Report(f.Errorf(row, "%v", err))
		return nil
	}
	keys := table.Map(reads, func(c *capture) any { return []any{c.Name, c.rows[row].key} })
	f.last, f.lastPlace = &rowFormula{t, reads, store.KeyOf(digest, keys)}, places
	return f.last
}

// appendSettings appends the formula's share of a row's key.
func (f *rowFormula) appendSettings(settings []any, row int) []any {
	settings = append(settings, f.key)
	for _, c := range f.reads {
		settings = append(settings, c.attended.span.At(row))
	}
	return settings
}

func (f *rowFormula) request(row int, in runtime.Input) (_ *runtime.Formula, err error) {
	request := &runtime.Formula{Tensor: f.Tensor.Tensor, Reads: map[string]runtime.Capture{}}
	for _, c := range f.reads {
		read := c.rows[row].Capture
		if read.Attended, err = c.locateAttended(read.Attended, row, in); err != nil {
			return nil, err
		}
		request.Reads[captureVariable+"."+c.Name] = read
	}
	return request, nil
}

// activations returns the input that stands for one token's activations at a place. Before the run, an axis that a row chooses is of unknown length.
func (p *place) activations(row int, name string, at runtime.Capture, hasLayers bool) cty.Value {
	shape, err := p.model.CaptureAxes(at)
	if err != nil || !p.Known("site", "encoder") {
		return lang.UnknownTensor
	}
	for axis, setting := range map[string]step.Setting{tensor.Layer: p.layers, table.HeadAxis: p.heads, table.ExpertAxis: p.experts, table.NeuronAxis: p.neurons} {
		if i := shape.Index(axis); i >= 0 && (!setting.Known(row) || row == step.AnyRow && p.Type() == "intervention" && p.Has("where")) {
			shape[i] = tensor.Axis{Name: axis, Size: tensor.Unknown}
		}
	}
	origin := p.model.Origin()
	if origin.Site = at.Site; !hasLayers && shape.Has(tensor.Layer) {
		origin.Layers, shape = shape[0].Coordinates, shape[1:]
	}
	return passInput(name, shape, origin)
}
