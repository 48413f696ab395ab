package lang

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"lmx/internal/table"
	"lmx/runtime"
	"lmx/runtime/tensor"
)

// A Model is what functions need of a model block's handle.
type Model interface {
	Tensors() *runtime.Weights
	Origin() Origin
	Vocabulary() (_ *runtime.Tokenizer, size int, _ error)
}

// An Autoencoder is what functions need of an sae block's handle.
type Autoencoder interface {
	Encode(x *tensor.Tensor) *tensor.Tensor
	// Decode is given the activations that were encoded, or nil.
	Decode(latents, x *tensor.Tensor) *tensor.Tensor
	// Origins says where its input and its output belong.
	Origins() (input, output Origin)
}

func handleArgument[T any](c *tensorCall, example string) (handle T, ok bool) {
	if handle, ok = AsHandle[T](c.args[0]); !c.args[0].IsKnown() {
		c.fail(ErrUnknownShape)
	} else if hosted, isHosted := AsHandle[interface{ Lacks() string }](c.args[0]); isHosted {
		c.failf("%s", hosted.Lacks())
	} else if !ok {
		c.failf("the first argument must be a block such as %s, not %s", example, describe(c.args[0]))
	}
	return handle, ok
}

// checkSameModel refuses two origins whose models' files differ. It reads the files only if their names differ.
func checkSameModel(a, b Origin, what, other string) error {
	if a.Label == nil || b.Label == nil || a.Source == b.Source {
		return nil
	}
	own, err := a.Label()
	theirs, theirErr := b.Label()
	if err := errors.Join(err, theirErr); err != nil || own.ID == theirs.ID {
		return err
	}
	return fmt.Errorf("%s from the model %s, and %s from another, %s", what, a.Source, other, b.Source)
}

func withModel(c *tensorCall, f func(*runtime.Weights) *tensor.Tensor) cty.Value {
	model, ok := handleArgument[Model](c, "model.lm")
	if !ok {
		return UnknownTensor
	}
	t := f(model.Tensors())
	origin := model.Origin()
	origin.Layers = joined(t.Shape(), c.parts[:1]).Layers
	return c.resultFrom(t, origin)
}

func finalNorm(c *tensorCall) cty.Value {
	return withModel(c, func(w *runtime.Weights) *tensor.Tensor {
		if !c.has(2) {
			return w.FinalNorm(c.tensor(1), nil)
		}
		return w.FinalNorm(c.tensor(1), c.tensor(2))
	})
}

func unembed(c *tensorCall) cty.Value {
	return withModel(c, func(w *runtime.Weights) *tensor.Tensor { return w.Unembed(c.tensor(1)) })
}

// withVocabulary is a function of a model and one plain argument, whose result is of a known type.
func withVocabulary(c *tensorCall, argument Type, result cty.Type, f func(t *runtime.Tokenizer, size int, argument any) cty.Value) cty.Value {
	model, ok := handleArgument[Model](c, "model.lm")
	given := c.plain(1, "the second argument", argument)
	if errors.Is(c.err, ErrUnknownShape) {
		c.err = nil
	} else if ok && c.err == nil {
		tokenizer, size, err := model.Vocabulary()
		if c.fail(err); err == nil {
			return f(tokenizer, size, given)
		}
	}
	return cty.UnknownVal(result)
}

func tokenID(c *tensorCall) cty.Value {
	return withVocabulary(c, axisName, cty.Number, func(t *runtime.Tokenizer, _ int, text any) cty.Value {
		ids := t.TokenIDs(text.(string))
		if len(ids) != 1 {
			c.failf("%q is %d tokens, not one; a word within a sentence usually has a space before it", text, len(ids))
			return cty.UnknownVal(cty.Number)
		}
		return cty.NumberIntVal(int64(ids[0]))
	})
}

func tokenText(c *tensorCall) cty.Value {
	return withVocabulary(c, Either(Whole, ListOf(Whole)), cty.String, func(t *runtime.Tokenizer, size int, given any) cty.Value {
		list, isList := given.([]any)
		if !isList {
			list = []any{given}
		}
		ids := make([]int32, len(list))
		for i, item := range list {
			id := table.AsFloat(item)
			if ids[i] = int32(id); id < 0 || id >= float64(size) {
				c.failf("a token's id is from 0 to %d, not %v", size-1, id)
				return cty.UnknownVal(cty.String)
			}
		}
		if isList {
			return Text(t.Decode(ids))
		}
		return Text(t.TokenText(ids[0]))
	})
}

// encoded reads the activations that an autoencoder is given, and refuses those that are known to belong elsewhere.
func (c *tensorCall) encoded(sae Autoencoder, i int) *tensor.Tensor {
	x := c.of(c.args[i])
	own, _ := sae.Origins()
	layers := x.Layers
	if a, err := x.Shape().Axis(tensor.Layer); err == nil && a.Size != tensor.Unknown {
		layers = a.List()
	}
	if x.Site != "" && (x.Site != own.Site || layers != nil && own.Layers != nil && !slices.Equal(layers, own.Layers)) && !isSamePlace(x.Site, layers, own) {
		c.failf("the autoencoder was made for %s, and these activations are from %s; use its site and layer", placeName(own.Site, own.Layers), placeName(x.Site, layers))
	}
	c.fail(checkSameModel(x.Origin, own, "the activations are", "the autoencoder"))
	return x.Tensor
}

// isSamePlace reports whether a site is another under a different name: a block's input is the output of the one below.
func isSamePlace(site runtime.Site, layers []int, other Origin) bool {
	depth := func(site runtime.Site, layers []int) int {
		switch {
		case site == runtime.Embedding:
			return 0
		case len(layers) == 1 && site == runtime.BlockInput:
			return layers[0]
		case len(layers) == 1 && site == runtime.Residual:
			return layers[0] + 1
		}
		return -1
	}
	return depth(site, layers) >= 0 && depth(site, layers) == depth(other.Site, other.Layers)
}

func placeName(site runtime.Site, layers []int) string {
	switch len(layers) {
	case 0:
		return string(site)
	case 1:
		return fmt.Sprintf("%s in layer %d", site, layers[0])
	}
	return fmt.Sprintf("%s in the layers %v", site, layers)
}

func withAutoencoder(c *tensorCall, f func(sae Autoencoder, input, output Origin) cty.Value) cty.Value {
	sae, ok := handleArgument[Autoencoder](c, "sae.NAME")
	if !ok {
		return UnknownTensor
	}
	input, output := sae.Origins()
	return f(sae, input, output)
}

func encode(c *tensorCall) cty.Value {
	return withAutoencoder(c, func(sae Autoencoder, input, _ Origin) cty.Value {
		input.Site = ""
		return c.resultFrom(sae.Encode(c.encoded(sae, 1)), input)
	})
}

func decode(c *tensorCall) cty.Value {
	return withAutoencoder(c, func(sae Autoencoder, _, output Origin) cty.Value {
		if !c.has(2) {
			return c.resultFrom(sae.Decode(c.tensor(1), nil), output)
		}
		return c.resultFrom(sae.Decode(c.tensor(1), c.encoded(sae, 2)), output)
	})
}

func reconstruct(c *tensorCall) cty.Value {
	return withAutoencoder(c, func(sae Autoencoder, _, output Origin) cty.Value {
		x := c.encoded(sae, 1)
		return c.resultFrom(sae.Decode(sae.Encode(x), x), output)
	})
}
