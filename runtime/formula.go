package runtime

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
	"lmx/runtime/tensor"
)

// The names of the tensor.Inputs that a Formula may read, beside its Reads.
const (
	// InputOwn is the hook's own activations at one token, with the axes of CaptureAxes. An edit's have no layer.
	InputOwn = hooks.Own
	// InputPosition is the token's place in its sequence, and InputID the token.
	InputPosition, InputID = hooks.Position, hooks.ID
	// InputLayer, only in an edit, is the number of the layer.
	InputLayer = "layer"
	// InputCounts says along the vocabulary how often each token has occurred, this one included.
	InputCounts = hooks.Counts
	// InputNext, only in the loss of a Fit, is the token that follows.
	InputNext = "token.next"
	// InputCompanion, with a Companion's name after it, is that one's logits. Only an edit of Logits may read it.
	InputCompanion = hooks.Companions
)

// A Formula is what a hook computes on the device, for each of its tokens alone.
//
// If the result has an axis of tokens, each token takes its own place along that, as with an Edit's From. An edit's
// result may likewise have an axis of layers. An input over keys has as many as the hook's last token can see.
type Formula struct {
	Tensor *tensor.Tensor
	// Reads has other activations of the same pass and token, by the names of their inputs. Their positions are not used.
	// An input may leave out the axis of a single layer.
	Reads map[string]Capture
}

// CaptureAxes is the shape of one token's activations. The length of attention is tensor.Unknown.
func (c *Checkpoint) CaptureAxes(capture Capture) (tensor.Shape, error) {
	placed, err := capture.place(c.outline)
	if err != nil {
		return nil, err
	}
	return placed.Axes(tensor.Unknown), nil
}

// CheckRead reports whether a formula at some place can read a capture. That of an edit needs what comes before it in the pass.
func (c *Checkpoint) CheckRead(at Capture, isEdit bool, read Capture) error {
	reader, err := at.place(c.outline)
	source, readErr := read.place(c.outline)
	if err := errors.Join(err, readErr); err != nil {
		return err
	}
	return checkRead(c.outline, reader, isEdit, read, source)
}

func checkRead(model *nn.Model, reader hooks.Capture, isEdit bool, read Capture, source hooks.Capture) error {
	stack := model.Top()
	if reader.Encoder {
		stack = model.Encoder
	}
	first, last := hooks.Point{Site: reader.Site, Layer: slices.Min(reader.Layers)}, hooks.Point{Site: source.Site, Layer: slices.Max(source.Layers)}
	switch {
	case read.Gradient || read.Labels != nil:
		return errors.New("a gradient, or attention that is summed over labels, is not known within the pass")
	case source.Encoder != reader.Encoder:
		return errors.New("the encoder's and the decoder's tokens differ, so neither can read the other's")
	case isEdit && !stack.Precedes(last, first):
		return fmt.Errorf("%s comes no earlier in the pass than %s, which is edited; read a lower layer or an earlier site", last, first)
	}
	return nil
}

// A binding is where a formula runs in one sequence.
type binding struct {
	model   *nn.Model
	at      Capture
	placed  hooks.Capture
	lengths lengths
	keys    int // the most that any of its tokens sees
	isEdit  bool
}

func (c Capture) bind(model *nn.Model, l lengths, longest int) (b binding, err error) {
	b = binding{model: model, at: c, lengths: l}
	if b.placed, err = c.resolve(model, l); b.placed.Encoder {
		b.keys = l.source
	} else {
		b.keys = min(b.placed.End, longest)
	}
	return b, err
}

// fit gives a formula's inputs their lengths in this sequence, and places its reads.
func (b binding) fit(f *Formula) (_ *tensor.Tensor, reads []hooks.Read, err error) {
	if f.Tensor == nil {
		return nil, nil, errors.New("the formula has no tensor")
	}
	declared, sized := f.Tensor.Inputs(), map[string]*tensor.Tensor{}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		shape, read, err := b.input(name, f)
		if err != nil {
			return nil, nil, err
		}
		if read != nil {
			reads = append(reads, *read)
		}
		if layers, err := shape.Axis(tensor.Layer); err == nil && !declared[name].Has(tensor.Layer) && (layers.Size == 1 || b.isEdit && read == nil) {
			shape = shape.Without(tensor.Layer)
		}
		if !slices.EqualFunc(shape, declared[name], func(a, b tensor.Axis) bool { return a.Name == b.Name && (a.Size == b.Size || b.Size == tensor.Unknown) }) {
			return nil, nil, fmt.Errorf("the formula takes %s to have the shape %v, and it has %v", name, declared[name], shape)
		}
		if !declared[name].Known() {
			sized[name] = tensor.Input(name, shape)
		}
	}
	t := tensor.Substitute(f.Tensor, sized)
	return t, reads, t.Err()
}

// input returns the shape of one of a formula's inputs, and how it is captured if it is.
func (b binding) input(name string, f *Formula) (tensor.Shape, *hooks.Read, error) {
	read, isRead := f.Reads[name]
	switch vocabulary := (tensor.Shape{{Name: string(VocabAxis), Size: b.model.Top().Embedding.Tokens.Rows}}); {
	case name == InputOwn && b.isEdit:
		return b.placed.Axes(b.keys), nil, nil
	case name == InputOwn:
		return b.placed.Axes(b.keys), &hooks.Read{Name: name, Capture: b.placed, Gradient: b.at.Gradient}, nil
	case name == InputPosition, name == InputID, name == InputLayer && b.isEdit:
		return nil, nil, nil
	case name == InputCounts:
		return vocabulary, nil, nil
	case strings.HasPrefix(name, InputCompanion) && (!b.isEdit || b.at.Site != Logits):
		return nil, nil, fmt.Errorf("only an edit of %q can read a companion", Logits)
	case strings.HasPrefix(name, InputCompanion):
		if outputs, ok := b.lengths.companions[name]; ok {
			vocabulary[0].Size = outputs
			return vocabulary, nil, nil
		}
	}
	if !isRead {
		return nil, nil, fmt.Errorf("the formula reads %s, which there is none of here", name)
	}
	read.Position, read.Offset, read.Value = All, 0, nil
	placed, err := read.resolve(b.model, b.lengths)
	if err == nil {
		err = checkRead(b.model, b.placed, b.isEdit, read, placed)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return placed.Axes(b.keys), &hooks.Read{Name: name, Capture: placed}, nil
}

// hook binds a fitted tensor, and lines its tokens up with the hook's.
func (b binding) hook(t *tensor.Tensor, reads []hooks.Read) (_ *hooks.Formula, err error) {
	f := &hooks.Formula{Unseen: b.placed.Unseen, From: b.placed.First}
	if f.Formula, err = tensor.Bind(t); err != nil {
		return nil, err
	}
	f.Reads = slices.DeleteFunc(slices.Clone(reads), func(r hooks.Read) bool { _, used := f.Inputs[r.Name]; return !used })
	if f.Shape.Elements() == 0 {
		return nil, fmt.Errorf("the formula's result, of shape %v, has no values", f.Shape)
	}
	tokens := f.Tokens
	switch hooked := b.placed.End - b.placed.First; {
	case tokens == nil:
	case tokens.Size != 1 && hooked > 0 && (b.placed.FromEnd || tokens.Coordinates == nil && tokens.Size != hooked):
		err = fmt.Errorf("the formula's result has %d tokens, which are neither one nor those of %s", tokens.Size, b.at.Position)
	default:
		f.FirstToken, f.TokenCount, err = (&Activations{Tokens: tokens.List(), PromptTokens: tokens.PromptTokens}).lineUp(b.at, b.placed)
	}
	return f, err
}

// resolveValue is resolve for a capture that may have a Value.
func (c Capture) resolveValue(model *nn.Model, l lengths, longest int) (hooks.Capture, error) {
	b, err := c.bind(model, l, longest)
	if err != nil || c.Value == nil {
		return b.placed, err
	}
	if c.Labels != nil {
		return b.placed, errors.New("a capture takes labels or a value, but not both")
	}
	t, reads, err := b.fit(c.Value)
	if err == nil {
		b.placed.Value, err = b.hook(t, reads)
	}
	return b.placed, err
}

// appendSets appends an edit for each layer.
func (b binding) appendSets(edits []hooks.Edit, f *Formula) ([]hooks.Edit, error) {
	b.isEdit = true
	whole, reads, err := b.fit(f)
	if err != nil {
		return nil, err
	}
	p, own := b.placed, b.placed.Axes(b.keys).Without(tensor.Layer)
	if slices.ContainsFunc(slices.Collect(maps.Keys(whole.Inputs())), func(name string) bool { return strings.HasPrefix(name, InputCompanion) }) {
		p.First = max(p.First, p.Prompt-1) // a companion's own prompt says nothing of this one's tokens
	}
	if p.First >= p.End || own.Elements() == 0 {
		return edits, nil
	}
	for _, layer := range p.Layers {
		t := tensor.Substitute(whole, map[string]*tensor.Tensor{InputLayer: tensor.Scalar(float64(layer))})
		if p.Site.Layered() {
			t = tensor.Within(t, tensor.Layer, layer)
		}
		e := hooks.Edit{Point: hooks.Point{Site: p.Site, Layer: layer}, Encoder: p.Encoder, Parts: p.EachPart(), Width: p.Width, Columns: p.Columns, First: p.First, End: p.End}
		if e.Formula, err = b.hook(tensor.Conform(t, own, tensor.Token), reads); err != nil {
			return nil, err
		}
		edits = append(edits, e)
	}
	return edits, nil
}

// checkFormulas has a GPU test the kernels of formulas, the first time that any hook needs them.
func (d *Device) checkFormulas(edits []hooks.Edit, captures []hooks.Capture) error {
	if hooks.Formulas(edits, captures) == nil {
		return nil
	}
	return d.checkKernels()
}

// checkKernels tests those that only formulas and gradients use.
func (d *Device) checkKernels() error {
	if tester, ok := d.backend.(kernels.TrainingTester); ok {
		return tester.TestTraining()
	}
	return nil
}
