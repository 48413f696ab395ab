package sae

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lmx/runtime"
	"lmx/runtime/tensor"
	"lmx/safetensors"
)

const (
	saeLensSettings = "cfg.json"
	saeLensWeights  = "sae_weights.safetensors"
	// format is the version of what lmx adds to SAELens's settings.
	format = 1
)

// saeLensMetadata is under "metadata" from SAELens 6 on, and before that at the top.
type saeLensMetadata struct {
	Model   string         `json:"model_name,omitempty"`
	Hook    string         `json:"hook_name,omitempty"`
	OldHook string         `json:"hook_point,omitempty"`
	HookOut string         `json:"hook_name_out,omitempty"`
	Head    *int           `json:"hook_head_index,omitempty"`
	OldHead *int           `json:"hook_point_head_index,omitempty"`
	Loading map[string]any `json:"model_from_pretrained_kwargs"`
	Version string         `json:"sae_lens_version,omitempty"`
	Format  int            `json:"lmx_format,omitempty"`
	ModelID string         `json:"lmx_model,omitempty"`
}

// centredRepositories were made with centred weights, which only SAELens's own catalogue says.
var centredRepositories = []string{
	"GPT2-Small-SAEs-Reformatted", "GPT2-Small-Feature-Splitting-Experiment-Layer-8", "gpt2-small-mlp-out-saes",
}

func (r *reader) readSAELens() error {
	var settings struct {
		saeLensMetadata
		Metadata      *saeLensMetadata
		Architecture  string
		K             int
		HookOut       string `json:"hook_name_out"`
		SubtractsBias *bool  `json:"apply_b_dec_to_input"`
		Normalization any    `json:"normalize_activations"`
		ByDecoderNorm bool   `json:"rescale_acts_by_decoder_norm"`
		Function      string `json:"activation_fn"`
		OldFunction   string `json:"activation_fn_str"`
		Arguments     struct {
			K      int
			Signed bool
		} `json:"activation_fn_kwargs"`
	}
	if err := r.settings(saeLensSettings, &settings); err != nil {
		return err
	}
	about := cmp.Or(settings.Metadata, &settings.saeLensMetadata)
	about.HookOut = cmp.Or(about.HookOut, settings.HookOut)
	kind, hasSkip := r.readKind(cmp.Or(settings.Architecture, string(ReLU)))
	switch function := cmp.Or(settings.OldFunction, settings.Function, "relu"); {
	case about.Format > format:
		return fmt.Errorf("it has format %d, and this lmx reads format %d; use a later lmx", about.Format, format)
	case function == "topk":
		kind, settings.K = map[bool]Activation{false: TopK, true: AbsTopK}[settings.Arguments.Signed], cmp.Or(settings.Arguments.K, settings.K)
	case function != "relu":
		return fmt.Errorf("its activation_fn is %q, which lmx does not support", function)
	}
	if !slices.Contains([]Activation{ReLU, JumpReLU, TopK, AbsTopK, Gated}, kind) {
		return fmt.Errorf("its architecture is %q; lmx reads standard, jumprelu, topk, abstopk and gated, and their transcoders", settings.Architecture)
	}
	r.Activation, r.K, r.SubtractsBias = kind, settings.K, !r.isTranscoder && (settings.SubtractsBias == nil || *settings.SubtractsBias)
	if err := cmp.Or(r.readNormalization(settings.Normalization), r.readMetadata(about, settings.Metadata == nil)); err != nil {
		return err
	}
	latents := r.readWeights("W_enc", "W_dec", false)
	if kind == Gated {
		r.EncoderBias, r.logGain, r.gatedBias = r.tensor("b_gate", latents), r.tensor("r_mag", latents), r.tensor("b_mag", latents)
	} else if r.EncoderBias = r.tensor("b_enc", latents); kind == JumpReLU {
		r.Threshold = r.tensor("threshold", latents)
	}
	if settings.ByDecoderNorm {
		r.decoderNorms = tensor.Keep(tensor.Norm(r.Decoder, r.Output.Axes.Names()...))
	}
	if hasSkip {
		r.readSkip("W_skip", true)
	}
	return r.refuseScaling(latents)
}

// readKind takes apart a name such as jumprelu_skip_transcoder.
func (r *reader) readKind(architecture string) (_ Activation, hasSkip bool) {
	architecture, r.isTranscoder = strings.CutSuffix(architecture, "transcoder")
	architecture, hasSkip = strings.CutSuffix(architecture, "skip_")
	return Activation(cmp.Or(strings.TrimSuffix(architecture, "_"), string(ReLU))), hasSkip
}

func (r *reader) readNormalization(setting any) error {
	switch setting {
	case nil, false, "none":
	case constantNorm, layerNorm:
		r.normalization = setting.(string)
	case true, "expected_average_only_in":
		if r.Source.Scale == 0 {
			return errors.New(`its normalize_activations is expected_average_only_in, whose factor is not in its files; give that as "scale", from norm_scaling_factor in SAELens's pretrained_saes.yaml`)
		}
	default:
		return fmt.Errorf("its normalize_activations is %v, which lmx does not support", setting)
	}
	return nil
}

func (r *reader) readMetadata(about *saeLensMetadata, isOld bool) error {
	if about.Head != nil || about.OldHead != nil {
		return errors.New("it has a hook_head_index, and lmx reads only autoencoders of all heads together")
	}
	r.Coder.Model, r.ModelID = about.Model, about.ModelID
	input, err := r.placeOfHook(cmp.Or(about.Hook, about.OldHook))
	output := input
	if r.isTranscoder && err == nil {
		output, err = r.placeOfHook(about.HookOut)
	}
	if err := r.locate(input, output, err); err != nil {
		return err
	}
	// Until SAELens noted how it loaded a model, it left TransformerLens to centre the weights.
	centred := about.Loading["center_writing_weights"] == true || isOld && about.Loading == nil ||
		slices.ContainsFunc(centredRepositories, func(name string) bool { return strings.Contains(r.Name, name) })
	r.Coder.Centers = centred && r.Weights.CentersStream() && isStream(r.Input.Site)
	return nil
}

// refuseScaling allows the factors of an old fine-tuning only if they do nothing.
func (r *reader) refuseScaling(latents tensor.Shape) error {
	for _, name := range []string{"scaling_factor", "finetuning_scaling_factor"} {
		if !r.file.Has(name) {
			continue
		}
		factors, err := r.tensor(name, latents).Values()
		if err != nil || slices.ContainsFunc(factors, func(x float32) bool { return x != 1 }) {
			return cmp.Or(err, fmt.Errorf("it has a %s, which lmx does not support", name))
		}
	}
	return nil
}

// Files returns a plain, JumpReLU or top-k autoencoder as SAELens saves one, by the files' names.
func (c *Coder) Files() (map[string][]byte, error) {
	latents, _ := c.Decoder.Shape().Axis(Latent)
	axes, width := c.Input.Axes.Names(), c.Input.Axes.Elements()
	settings := map[string]any{
		"architecture": c.Activation, "d_in": width, "d_sae": latents.Size, "dtype": "float32", "device": "cpu",
		"apply_b_dec_to_input": c.SubtractsBias, "normalize_activations": "none", "reshape_activations": "none",
		"metadata": saeLensMetadata{Model: c.Model, Hook: hookName(c.Input), Loading: map[string]any{}, Version: "6.0.0", Format: format, ModelID: c.ModelID},
	}
	tensors := map[string]safetensors.Tensor{}
	var err error
	add := func(name string, t *tensor.Tensor, shape ...int) {
		values, valuesErr := t.Values()
		tensors[name], err = safetensors.FromFloat32s(shape, values), cmp.Or(err, valuesErr)
	}
	add("W_enc", tensor.Arrange(c.Encoder, append(slices.Clip(axes), Latent)...), width, latents.Size)
	add("b_enc", c.EncoderBias, latents.Size)
	add("W_dec", tensor.Arrange(c.Decoder, axes...), latents.Size, width)
	add("b_dec", tensor.Arrange(c.DecoderBias, axes...), width)
	switch c.Activation {
	case JumpReLU:
		add("threshold", c.Threshold, latents.Size)
	case TopK:
		settings["k"] = c.K
	}
	if c.Input.Site == runtime.Head {
		settings["reshape_activations"] = "hook_z"
	}
	text, _ := json.MarshalIndent(settings, "", "  ") // it holds only what has a JSON form
	var weights bytes.Buffer
	if err == nil {
		err = safetensors.Write(&weights, tensors, nil)
	}
	return map[string][]byte{saeLensSettings: append(text, '\n'), saeLensWeights: weights.Bytes()}, err
}
