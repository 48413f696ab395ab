package passes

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
	CaptureVariable   = "capture"
	TokenVariable     = "token"
	layerVariable     = "layer"
	companionVariable = "companion"
	ParamVariable     = "param"
	AverageVariable   = "average"
	LogitsVariable    = "logits"
	LogProbVariable   = "log_prob"
)

var (
	hookVariables = []string{ownVariable, CaptureVariable, TokenVariable, layerVariable, companionVariable, ParamVariable, lang.LetVariable}
	LetAttribute  = step.Attribute{
		Name: "let", Type: lang.MapOf(lang.Any), PerRow: true, Provides: append(slices.Clip(hookVariables), LogitsVariable, LogProbVariable),
		Doc: "Names steps of the expression, which reads them as `let.NAME`. Each may use those written before it.",
	}
)

// A HookScope is what the formulas of one step's hooks share.
type HookScope struct {
	Model      *step.Model
	Over       *table.Table
	captures   []*Capture
	companions []*Companion
	// A fit lends its hooks its own lets and parameters.
	Lets     []lang.Part
	Provided map[string]cty.Value
}

func ReadLets(b *step.Args, over *table.Table) []lang.Part {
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
	*HookScope
	args  *step.Args
	reads []*Capture
	// last is the result for the row before, which serves again if that is all that the formula sees.
	last      *RowFormula
	lastPlace []any
}

// A RowFormula is a formula as one row has it.
type RowFormula struct {
	*lang.Tensor
	reads []*Capture // its own, and those of the values that it reads
	key   store.Key
}

// NewFormula returns nil if the attribute is not written.
func (s *HookScope) NewFormula(b *step.Args, name string, lets []lang.Part) *formula {
	if b.Expr(name) == nil {
		return nil
	}
	f := &formula{Formula: lang.NewFormula(lang.Part{Name: name, Expr: b.Expr(name)}, slices.Concat(s.Lets, lets), b.Scope, s.Over), HookScope: s, args: b}
	var names []string
	for _, c := range s.captures {
		names = append(names, c.Name)
	}
	for i, name := range f.Names(CaptureVariable) {
		if at := slices.Index(names, name); at < 0 {
			b.Report(lang.Errorf(f.References(CaptureVariable)[i].SourceRange(), "Unknown capture", "This step has no capture named %q that can be read here.%s", name, lang.Suggest(name, names)))
		} else if c := s.captures[at]; !slices.Contains(f.reads, c) {
			f.reads, c.isRead = append(f.reads, c), true
		}
	}
	return f
}

// CheckReads refuses the captures that a formula at some place cannot read.
func (f *formula) CheckReads(p *place, at runtime.Capture, isEdit bool) {
	for _, c := range f.allReads() {
		read, m := c.resolve(step.AnyRow)
		if c.Tokens.isGiven() && (p == nil || !c.isAtTokensOf(p)) {
			f.args.Errorf(f.Name, "Invalid read", "%q reads a capture at its own token, and the capture %q is of other tokens. Give that one no \"token\" or \"span\", or the same as here. "+
				"For another token's activations, capture them in an earlier step.", f.Name, c.Name)
		} else if m != nil || at.Site == "" || !c.Known("site", "encoder") || !c.layers.Known(step.AnyRow) {
			continue // the run checks it
		} else if c.Labels != nil {
			f.args.Errorf(f.Name, "Invalid read", "The capture %q has labels, which are summed after the pass.", c.Name)
		} else if err := f.Model.CheckRead(at, isEdit, read.Capture); err != nil {
			f.args.Errorf(f.Name, "Invalid read", "The capture %q cannot be read here: %v.", c.Name, err)
		}
	}
}

func (f *formula) allReads() (all []*Capture) {
	for _, c := range f.reads {
		if all = append(all, c); c.Value != nil {
			all = append(all, c.Value.allReads()...)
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
	if f.Model == nil {
		return f.Provided, nil
	}
	vocabulary := func(model *step.Model) tensor.Shape {
		return tensor.Shape{{Name: string(runtime.VocabAxis), Size: model.Info().Vocabulary}}
	}
	token := map[string]cty.Value{
		"position": passInput(runtime.InputPosition, nil, lang.Origin{}), "id": passInput(runtime.InputID, nil, lang.Origin{}),
		"counts": passInput(runtime.InputCounts, vocabulary(f.Model), lang.Origin{}),
	}
	if _, isLoss := own[LogitsVariable]; isLoss {
		token["next"] = passInput(runtime.InputNext, nil, lang.Origin{})
	}
	captures, companions := map[string]cty.Value{}, map[string]cty.Value{}
	for _, c := range f.reads {
		if captures[c.Name] = c.input(row, CaptureVariable+"."+c.Name); c.Value == nil {
			continue
		}
		value, diags := c.Value.evaluate(row, map[string]cty.Value{ownVariable: captures[c.Name]})
		if captures[c.Name] = value; diags.HasErrors() {
			return nil, diags
		}
	}
	for _, c := range f.companions {
		companions[c.Name] = passInput(runtime.InputCompanion+c.Name, vocabulary(c.model), lang.Origin{})
	}
	all := map[string]cty.Value{TokenVariable: lang.Object(token), CaptureVariable: lang.Object(captures), companionVariable: lang.Object(companions)}
	maps.Copy(all, f.Provided)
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

// Check returns the formula's result for any row, or nil if that is null or of unknown shape.
func (f *formula) Check(own map[string]cty.Value) *lang.Tensor {
	if f.args.Failed() {
		return nil
	}
	value, diags := f.evaluate(step.AnyRow, own)
	t, more := f.Tensor(step.AnyRow, value)
	f.args.Report(append(diags, more...))
	return t
}

// ForRow evaluates the formula for a row whose place has the given identity. It is nil if the result is null, or after a mistake.
func (f *formula) ForRow(row int, place any, own func() map[string]cty.Value) *RowFormula {
	reads, places := f.allReads(), []any{place}
	readsRow := f.ReadsRow()
	for _, c := range reads {
		places, readsRow = append(places, c.Rows[row]), readsRow || c.Value != nil && c.Value.ReadsRow()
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
	keys := table.Map(reads, func(c *Capture) any { return []any{c.Name, c.Rows[row].key} })
	f.last, f.lastPlace = &RowFormula{t, reads, store.KeyOf(digest, keys)}, places
	return f.last
}

// AppendSettings appends the formula's share of a row's key.
func (f *RowFormula) AppendSettings(settings []any, row int) []any {
	settings = append(settings, f.key)
	for _, c := range f.reads {
		settings = append(settings, c.attended.Span.At(row))
	}
	return settings
}

func (f *RowFormula) Request(row int, in runtime.Input) (_ *runtime.Formula, err error) {
	request := &runtime.Formula{Tensor: f.Tensor.Tensor, Reads: map[string]runtime.Capture{}}
	for _, c := range f.reads {
		read := c.Rows[row].Capture
		if read.Attended, err = c.locateAttended(read.Attended, row, in); err != nil {
			return nil, err
		}
		request.Reads[CaptureVariable+"."+c.Name] = read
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
