package running

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/sae"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
	"lmx/runtime"
	"lmx/runtime/tensor"
)

var SAEBlock = &step.Schema{
	Type:  "sae",
	Named: true,
	Doc: "A sparse autoencoder or a transcoder, for `encode`, `decode` and `reconstruct`. Give `source` to read one as SAELens, Gemma Scope or sparsify publish it. " +
		"Or give its weights, and it is written to `autoencoders/NAME` among the results, as SAELens saves one.",
	Attributes: []step.Attribute{
		{Name: "model", Type: passes.ModelType, Required: true, Doc: "The model that it is for."},
		{Name: "source", Type: lang.String, Doc: "A folder, or a Hugging Face name with an optional `@revision`."},
		{Name: "folder", Type: lang.String, Doc: "The autoencoder's own folder within `source`, such as `blocks.8.hook_resid_pre`."},
		{Name: "other_model", Type: lang.Bool, Default: false, Doc: "Allows one whose files name another model of the same width, such as the base of a chat model."},
		{Name: "center", Type: lang.Bool, Doc: "Whether each token loses its mean first, as in TransformerLens's form of a model with LayerNorm. By default, as the files say."},
		{Name: "scale", Type: lang.Number, Bound: step.Above(0), Doc: "Multiplies the input and divides the output. It is needed where SAELens keeps that factor outside the files."},
		{Name: "site", Type: lang.String, OneOf: passes.SiteNames(), Doc: "Where it reads. By default, as the files say, or for given weights `residual`."},
		{Name: "layer", Type: lang.Whole, Doc: "The layer of that site. It is required with `site` or with weights, unless the site occurs once."},
		{Name: "encoder", Type: lang.AnyTensor, Doc: "Along `latent` and the site's axes."},
		{Name: "decoder", Type: lang.AnyTensor, Doc: "Likewise."},
		{Name: "encoder_bias", Type: lang.AnyTensor, Default: 0, Doc: "Along `latent`."},
		{Name: "decoder_bias", Type: lang.AnyTensor, Default: 0, Doc: "Along the site's axes."},
		{Name: "subtract_bias", Type: lang.Bool, Default: true, Doc: "Whether the encoder reads its input less `decoder_bias`."},
		{Name: "top_k", Type: lang.Whole, Bound: step.From(1, maxTop), Doc: "Keeps only so many latents of each token."},
		{Name: "threshold", Type: lang.AnyTensor, Doc: "In place of that, keeps only the latents that are above this."},
	},
	Yields: []step.Yield{{Doc: "`sae.NAME` has:", Fields: []table.Field{
		tabular.Field("site", table.String, "Where it reads, for a capture or an intervention."),
		tabular.Field("layer", table.Int, "The layer of that; null at a site that occurs once."),
		tabular.Field("output_site", table.String, "What it predicts. Only a transcoder's is another site."),
		tabular.Field("latents", table.Int, "How many it has."),
		tabular.Field("encoder", table.Activations, "As above, for the input after any normalisation."),
		tabular.Field("decoder", table.Activations, "Likewise."),
		tabular.Field("encoder_bias", table.Activations, "Likewise."),
		tabular.Field("decoder_bias", table.Activations, "Likewise."),
	}}},
	Build: buildSAE,
}

var (
	saeFileAttributes   = []string{"folder", "other_model", "center", "scale"}
	saeWeightAttributes = []string{"encoder", "decoder", "encoder_bias", "decoder_bias", "subtract_bias", "top_k", "threshold"}
)

// autoencoder is an sae block's handle.
type autoencoder struct {
	*sae.Coder
	model lang.Origin
}

func (c autoencoder) Origins() (input, output lang.Origin) { return c.at(c.Input), c.at(c.Output) }

func (c autoencoder) at(p sae.Place) lang.Origin {
	o := c.model
	if o.Site = p.Site; p.Site.Layered() {
		o.Layers = []int{p.Layer}
	}
	return o
}

func buildSAE(a *step.Args) (step.Result, error) {
	model, ok := step.Handle[*step.Model](a, "model")
	if !ok {
		return step.Result{}, nil
	}
	place := readSAEPlace(a, model)
	if a.Has("source") {
		tabular.RefuseAttributes(a, `"source"`, saeWeightAttributes)
	} else {
		tabular.RefuseAttributes(a, "given weights", saeFileAttributes)
	}
	if a.Failed() {
		return step.Result{}, nil
	} else if !a.Has("source") {
		return makeSAE(a, model, *place)
	}
	coder, err := readSAE(a, model, place)
	if err != nil {
		return tabular.RefuseSource(a, "autoencoder", err)
	}
	return autoencoder{coder, model.Origin()}.result()
}

// readSAEPlace is nil if the files are to say.
func readSAEPlace(a *step.Args, model *step.Model) *sae.Place {
	site := cmp.Or(runtime.Site(a.String("site")), runtime.Residual)
	switch {
	case !a.Known("source", "folder", "other_model", "center", "scale", "site", "layer"):
		a.Errorf("", "Unknown before the run", "Of an autoencoder, only the weights may depend on the results of the run.")
	case a.Has("source") && !a.Has("site") && !a.Has("layer"):
	case a.Has("layer") != site.Layered():
		a.Errorf("layer", "Invalid autoencoder", "The site %q %s \"layer\".", site, map[bool]string{true: "needs a", false: "occurs once, so it takes no"}[site.Layered()])
	default:
		place, err := sae.Locate(model.Checkpoint, sae.Place{Site: site, Layer: a.Int("layer")})
		if err != nil {
			a.Errorf("layer", "Invalid autoencoder", "%v", err)
		}
		return &place
	}
	return nil
}

func readSAE(a *step.Args, model *step.Model, place *sae.Place) (*sae.Coder, error) {
	name := tabular.LocalSource(a)
	source := sae.Source{Digest: tabular.FileDigester(a), Model: model.Checkpoint, Weights: model.Tensors(), Place: place, Scale: a.Float("scale")}
	if source.Name = path.Join(filepath.ToSlash(name), a.String("folder")); a.Has("center") {
		source.Centers = new(a.Bool("center"))
	}
	var err error
	if source.File, err = tabular.FilesWithin(a, name, a.String("folder")); err != nil {
		return nil, err
	}
	coder, err := sae.Read(source)
	if coder == nil || a.Bool("other_model") || model.Awaited {
		return coder, err
	}
	return coder, cmp.Or(checkSAEModel(a, model, coder), err)
}

// checkSAEModel compares the files of a model that lmx has seen, and otherwise the names.
func checkSAEModel(a *step.Args, model *step.Model, coder *sae.Coder) error {
	fits := coder.Model == "" || sae.SameName(coder.Model, model.Source)
	if coder.ModelID != "" {
		label, err := model.Label(a.Context)
		if fits = label.ID == coder.ModelID; err != nil {
			return err
		}
	}
	if !fits {
		return fmt.Errorf("it was made for the model %q, and not for %s; if that is meant, or is the same model under another name, set other_model = true", coder.Model, model.Source)
	}
	return nil
}

func makeSAE(a *step.Args, model *step.Model, place sae.Place) (step.Result, error) {
	if !a.Has("encoder") || !a.Has("decoder") || a.Has("top_k") && a.Has("threshold") {
		a.Errorf("", "Invalid autoencoder", `Give "source", or else "encoder" and "decoder" with at most one of "top_k" and "threshold".`)
		return step.Result{}, nil
	}
	latents, err := lang.AsTensor(a.Value("decoder")).Shape().Axis(sae.Latent)
	if err != nil {
		latents = tensor.Axis{Name: sae.Latent, Size: tensor.Unknown}
	}
	weights := func(name string, shape ...tensor.Axis) *tensor.Tensor {
		t := lang.AsTensor(a.Value(name)).Tensor
		if errors.Is(t.Err(), lang.ErrUnknownShape) {
			return lang.Awaited(shape).Tensor
		}
		if fitted := tensor.Conform(t, shape); fitted.Err() != nil || len(t.Shape()) > 0 && len(t.Shape()) < len(shape) || len(shape) > 1 && !t.Shape().Has(sae.Latent) {
			a.Errorf(name, "Invalid autoencoder", "%q has the shape %v, and must have %v.", name, t.Shape(), tensor.Shape(shape))
		}
		return tensor.Keep(tensor.Conform(t, shape))
	}
	matrix := append([]tensor.Axis{latents}, place.Axes...)
	c := &sae.Coder{
		Input: place, Output: place, Model: model.Source, Activation: sae.ReLU, SubtractsBias: a.Bool("subtract_bias"), K: max(1, a.Int("top_k")),
		Decoder: weights("decoder", matrix...), Encoder: weights("encoder", matrix...),
		EncoderBias: weights("encoder_bias", latents), DecoderBias: weights("decoder_bias", place.Axes...),
	}
	if a.Has("top_k") {
		c.Activation = sae.TopK
	} else if a.Has("threshold") {
		c.Activation, c.Threshold = sae.JumpReLU, weights("threshold", latents)
	}
	if err := c.Encode(lang.Awaited(place.Axes).Tensor).Err(); err != nil && !a.Failed() {
		a.Errorf("top_k", "Invalid autoencoder", "%v.", err)
	}
	if a.Failed() {
		return step.Result{}, nil
	}
	result, err := autoencoder{c, model.Origin()}.result()
	if err != nil || !a.Ready() {
		return result, err
	}
	label, err := model.Label(a.Context)
	if c.ModelID = label.ID; err == nil {
		result.Autoencoder, err = c.Files()
	}
	return result, err
}

func (c autoencoder) result() (_ step.Result, err error) {
	input, output := c.Origins()
	latents, _ := c.Decoder.Shape().Axis(sae.Latent)
	values := map[string]cty.Value{
		"site": lang.Text(string(input.Site)), "output_site": lang.Text(string(output.Site)),
		"layer": cty.NullVal(cty.Number), "latents": cty.UnknownVal(cty.Number),
	}
	if input.Layers != nil {
		values["layer"] = cty.NumberIntVal(int64(input.Layers[0]))
	}
	if latents.Size != tensor.Unknown {
		values["latents"] = cty.NumberIntVal(int64(latents.Size))
	}
	add := func(name string, t *tensor.Tensor, origin lang.Origin) {
		value, valueErr := lang.TensorValue(t, origin)
		values[name], err = value, cmp.Or(err, valueErr)
	}
	add("encoder", c.Encoder, input)
	add("decoder", c.Decoder, output)
	add("encoder_bias", c.EncoderBias, c.model)
	add("decoder_bias", c.DecoderBias, output)
	return step.Result{Handle: c, Values: values}, err
}
