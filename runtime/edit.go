package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
)

// An Action is what an Edit does to activations x, with its vector v and its Scale s.
type Action string

// The actions. To zero activations, Multiply them by 0; to ablate them to their mean, Replace them with it.
const (
	Add        Action = "add"         // x + s·v
	Multiply   Action = "multiply"    // s·x, with no vector
	ProjectOut Action = "project_out" // x less s times its component along v
	Replace    Action = "replace"     // s·v
	// Cut sets x to −∞, after any other edit, so that a softmax shares the weight among the rest. It takes no vector
	// and no Scale, and acts on Attended tokens at AttentionScores, or on Experts at RouterLogits.
	Cut Action = "cut"
	// Set makes x the result of the edit's Formula. It takes no vector and no Scale.
	Set Action = "set"
)

var actions = map[Action]int32{
	Add: kernels.HookAdd, Multiply: kernels.HookScale, ProjectOut: kernels.HookProject, Replace: kernels.HookReplace, Cut: kernels.HookFill,
	Set: kernels.HookReplace,
}

// An Edit changes activations as the model runs. Edits of one place take effect in the order given,
// and captures see their result. One that changes nothing, such as adding at Scale 0, gives the
// unedited model's bits.
type Edit struct {
	// Where, as in a Capture. In generation, LastGenerated cannot be edited: it is known too late.
	Site             Site
	Layers, Heads    []int
	Experts, Neurons []int
	Position         Position
	Attended         []Position
	Offset           int
	Encoder          bool

	Action Action
	Scale  float64 // has no default: at 0, Add and ProjectOut do nothing, and Multiply and Replace give zeros

	// Vector is v for every layer, part and token. It is as wide as the site, or as one part. At
	// AttentionWeights it needs an element for every key, and the weights are not normalised again.
	// If columns are chosen, it may have an element for each of those instead, or one for them all.
	Vector []float32
	// From, in place of Vector, has a v for each layer and part, such as a capture from another run.
	// It may have one token, for all that are edited; or as many as are edited, in order; or else
	// the edited position among others. That is found by its meaning: LastPrompt is the last token of
	// its own prompt. Between prompts of different lengths, Prompt, All and a span are refused.
	// Neurons and experts are found by their numbers. Attended tokens are taken in order if they are
	// as many, and otherwise by position. Activations of the Shape [width] serve every layer, part and token.
	From *Activations

	Formula *Formula // for Set
}

func (e *Edit) where() Capture {
	return Capture{
		Site: e.Site, Layers: e.Layers, Heads: e.Heads, Experts: e.Experts, Neurons: e.Neurons,
		Position: e.Position, Attended: e.Attended, Offset: e.Offset, Encoder: e.Encoder,
	}
}

// TakesVector reports whether the action needs a vector.
func (a Action) TakesVector() bool { return a != Multiply && a != Cut && a != Set }

// CheckAction reports whether the edit's action suits its site, and what is chosen there.
func (e *Edit) CheckAction() error {
	switch _, known := actions[e.Action]; {
	case !known:
		return fmt.Errorf("unknown action %q; use %s, %s, %s, %s, %s or %s", e.Action, Add, Multiply, ProjectOut, Replace, Cut, Set)
	case e.Action == Cut && !e.Site.FeedsSoftmax():
		return fmt.Errorf("a cut acts before a softmax, at %q or %q, and not at %q", AttentionScores, RouterLogits, e.Site)
	case e.Action == Cut && e.Attended == nil && e.Experts == nil:
		return errors.New("a cut must say which attended tokens or experts it is for")
	case e.Action == ProjectOut && e.Site == AttentionScores:
		return fmt.Errorf("nothing can be projected out of %q, where a hidden key has the score −∞; use %q", e.Site, AttentionWeights)
	}
	return nil
}

func (e *Edit) check() error {
	hasVector := e.Vector != nil || e.From != nil
	switch err := e.CheckAction(); {
	case err != nil:
		return err
	case !finite(float32(e.Scale)):
		return fmt.Errorf("the edit's scale is %g", e.Scale)
	case e.Vector != nil && e.From != nil:
		return errors.New("an edit takes a vector or activations, not both")
	case e.Action == Multiply && hasVector:
		return errors.New("multiplying takes a scale and no vector")
	case e.Action == Cut && hasVector:
		return errors.New("a cut takes no vector")
	case (e.Action == Set) != (e.Formula != nil) || e.Action == Set && hasVector:
		return fmt.Errorf("the action %q takes a formula and no vector, and no other action takes a formula", Set)
	case e.Action.TakesVector() && !hasVector:
		return fmt.Errorf("the action %q needs a vector", e.Action)
	}
	return nil
}

func finite(x float32) bool { return !math.IsNaN(float64(x - x)) }

// checkWidth checks a vector for all of a part's columns, for tokens that see at most so many keys.
func checkWidth(placed hooks.Capture, width, keys int) error {
	if overKeys := placed.Site.OverKeys(); overKeys && width < keys {
		return fmt.Errorf("the vector has %d elements, but the edited attention has up to %d keys", width, keys)
	} else if !overKeys && width != placed.Width {
		return fmt.Errorf("the vector has %d elements, but the site %q of this model has %d; was it made for another site or model?", width, placed.Site, placed.Width)
	}
	return nil
}

// resolve appends an edit for each layer and part.
func (e *Edit) resolve(edits []hooks.Edit, model *nn.Model, l lengths, longest int) ([]hooks.Edit, error) {
	b, err := e.where().bind(model, l, longest)
	placed, keys := b.placed, b.keys
	if err == nil && placed.FromEnd {
		err = fmt.Errorf("%s is not known until the answer has ended, so it cannot be edited; use %s", e.Position, Generated)
	}
	if err := cmp.Or(err, e.check()); err != nil {
		return nil, err
	}
	if e.Action == Set {
		return b.appendSets(edits, e.Formula)
	}
	operand, err := e.newOperand(placed, keys)
	if err != nil {
		return nil, err
	}
	one := hooks.Edit{
		Encoder: placed.Encoder, Width: placed.Width, Columns: operand.columns,
		First: placed.First, End: placed.End, Action: actions[e.Action], Scale: float32(e.Scale),
	}
	if e.Action == Cut {
		one.Scale = float32(math.Inf(-1))
	}
	unchanged := e.Action == Multiply && e.Scale == 1 || (e.Action == Add || e.Action == ProjectOut) && e.Scale == 0 ||
		placed.First >= placed.End || placed.Site.OverKeys() && placed.Columns.Count(keys) == 0
	for _, layer := range placed.Layers {
		for _, part := range placed.EachPart() {
			one.Point, one.Part = hooks.Point{Site: placed.Site, Layer: layer}, part
			if one.Vectors, err = operand.vectors(layer, part); err != nil {
				return nil, err
			}
			if !unchanged {
				edits = append(edits, one)
			}
		}
	}
	return edits, nil
}
