package sae

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lmx/dsl/internal/tensorfile"
	"lmx/runtime"
	"lmx/runtime/tensor"
)

// A Source is the folder of one autoencoder, and the model that it is to be used with.
type Source struct {
	// Name is the repository or folder, with the path within it. Some libraries say only there what an autoencoder is for.
	Name string
	// File returns the path of one of its files. The error wraps fs.ErrNotExist if there is none.
	File func(name string) (string, error)
	// Digest identifies a file's content.
	Digest  func(path string) (string, error)
	Model   *runtime.Checkpoint
	Weights *runtime.Weights

	// These stand in for what the files say, if they are set.
	Place   *Place
	Centers *bool
	Scale   float64
}

type reader struct {
	Source
	Coder
	file *tensorfile.File
	err  error
}

// Read reads an autoencoder's settings and the shapes of its weights.
func Read(source Source) (*Coder, error) {
	r := &reader{Source: source}
	for _, layout := range []struct {
		weights string
		read    func() error
	}{{saeLensWeights, r.readSAELens}, {"sae.safetensors", r.readSparsify}, {"params.npz", r.readGemmaScope}, {"params.safetensors", r.readGemmaScope2}} {
		file, err := source.File(layout.weights)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil {
			r.file, err = tensorfile.Open(file, source.Digest)
		}
		if err == nil {
			err = cmp.Or(layout.read(), r.err, r.checkK())
		}
		if r.Coder.Scale = source.Scale; source.Centers != nil {
			r.Coder.Centers = *source.Centers
		}
		return &r.Coder, err
	}
	return nil, fmt.Errorf("%s has none of sae_weights.safetensors, sae.safetensors, params.npz and params.safetensors; name the folder of one autoencoder, with \"folder\" if it is inside a repository", source.Name)
}

func (r *reader) checkK() error {
	latents, _ := r.Encoder.Shape().Axis(Latent)
	if r.Activation == GroupMax && (r.K < 1 || latents.Size%r.K != 0) {
		return fmt.Errorf("its %d latents are not %d equal groups", latents.Size, r.K)
	}
	return r.Encode(tensor.Input("", r.Input.Axes)).Err()
}

func (r *reader) settings(name string, into any) error {
	file, err := r.File(name)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// locate takes the places that the files name, unless the source has its own. Only an autoencoder's can be replaced.
func (r *reader) locate(input, output Place, err error) error {
	if r.Place != nil && !r.isTranscoder {
		input, output, err = *r.Place, *r.Place, nil
	} else if r.Place != nil {
		return errors.New("a transcoder has two sites, so \"site\" cannot stand in for what its files say")
	}
	if err == nil {
		r.Input, err = Locate(r.Source.Model, input)
	}
	if err == nil {
		r.Output, err = Locate(r.Source.Model, output)
	}
	return err
}

// tensor returns one of the file's, and keeps its error.
func (r *reader) tensor(name string, dimensions ...tensor.Shape) *tensor.Tensor {
	t := r.file.Tensor(name, dimensions...)
	if r.err == nil && t.Err() != nil && r.file.Has(name) {
		r.err = fmt.Errorf("%w; was it made for another model or site?", t.Err())
	}
	r.err = cmp.Or(r.err, t.Err())
	return t
}

// readWeights reads the two matrices and the decoder's bias, and returns the latents' axis.
func (r *reader) readWeights(encoder, decoder string, encoderIsByLatent bool) (latents tensor.Shape) {
	latents = tensor.Shape{{Name: Latent, Size: tensor.Unknown}}
	r.Decoder = r.tensor(decoder, latents, r.Output.Axes)
	if r.err == nil {
		latents = r.Decoder.Shape()[:1]
	}
	if r.DecoderBias = r.tensor("b_dec", r.Output.Axes); encoderIsByLatent {
		r.Encoder = r.tensor(encoder, latents, r.Input.Axes)
	} else {
		r.Encoder = r.tensor(encoder, r.Input.Axes, latents)
	}
	return latents
}

func (r *reader) readSkip(name string, isByOutput bool) {
	from := tensor.Shape{{Name: skipped, Size: r.Input.Axes.Elements()}}
	switch {
	case !r.file.Has(name):
	case len(r.Input.Axes) > 1:
		r.err = cmp.Or(r.err, errors.New("lmx reads no skip connection from a site with heads"))
	case isByOutput:
		r.skip = r.tensor(name, r.Output.Axes, from)
	default:
		r.skip = r.tensor(name, from, r.Output.Axes)
	}
}

func (r *reader) readSparsify() error {
	var settings struct {
		Activation string
		K          int
		Transcode  bool
		Signed     bool
	}
	if err := r.settings("cfg.json", &settings); err != nil {
		return err
	}
	r.Activation, r.K = Activation(cmp.Or(settings.Activation, string(TopK))), settings.K
	if r.Activation != TopK && r.Activation != GroupMax || settings.Signed {
		return fmt.Errorf("its activation is %q, with signed = %v; lmx reads topk and groupmax, unsigned", r.Activation, settings.Signed)
	}
	r.isTranscoder, r.SubtractsBias = settings.Transcode, !settings.Transcode
	input, output, err := r.placesOfModule(path.Base(r.Name))
	if !r.isTranscoder {
		input = output
	}
	if err := r.locate(input, output, err); err != nil {
		return err
	}
	r.EncoderBias = r.tensor("encoder.bias", r.readWeights("encoder.weight", "W_dec", true))
	r.readSkip("W_skip", true)
	// A training run keeps the model's name in the folder above.
	var run struct{ Model string }
	if err := r.settings("../config.json", &run); !errors.Is(err, fs.ErrNotExist) {
		r.Coder.Model = run.Model
		return err
	}
	return nil
}

var (
	scopeRepository = regexp.MustCompile(`gemma-scope-(\d+b)-(pt|it)-(res|mlp|att|transcoders)`)
	scopeLayer      = regexp.MustCompile(`layer_(\d{1,6})`)
)

// readJumpReLU reads the weights of either version of Gemma Scope, whose layer is in the folder's name.
func (r *reader) readJumpReLU(input, output runtime.Site, encoder, decoder string) error {
	r.Activation, r.isTranscoder = JumpReLU, input != output
	var err error
	layer := 0
	if matches := scopeLayer.FindAllStringSubmatch(r.Name, -1); matches != nil && input != "" {
		layer, _ = strconv.Atoi(matches[len(matches)-1][1])
	} else if input != runtime.Embedding {
		err = fmt.Errorf("the name %s does not say where the autoencoder belongs; give \"site\" and \"layer\"", r.Name)
	}
	if err := r.locate(Place{Site: input, Layer: layer}, Place{Site: output, Layer: layer}, err); err != nil {
		return err
	}
	latents := r.readWeights(encoder, decoder, false)
	r.EncoderBias, r.Threshold = r.tensor("b_enc", latents), r.tensor("threshold", latents)
	r.readSkip("affine_skip_connection", false)
	return nil
}

func (r *reader) readGemmaScope() error {
	var input, output runtime.Site
	if match := scopeRepository.FindStringSubmatch(r.Name); match != nil {
		r.Coder.Model = "gemma-2-" + match[1] + "-" + match[2]
		output = map[string]runtime.Site{"res": runtime.Residual, "att": runtime.Head, "mlp": runtime.MLPOut, "transcoders": runtime.MLPOut}[match[3]]
		if input = output; match[3] == "transcoders" {
			input = runtime.MLPInputNormalized
		} else if strings.Contains(r.Name, "/embedding/") {
			input, output = runtime.Embedding, runtime.Embedding
		}
	}
	return r.readJumpReLU(input, output, "W_enc", "W_dec")
}

func (r *reader) readGemmaScope2() error {
	var settings struct {
		Architecture string
		Model        string `json:"model_name"`
		Input        string `json:"hf_hook_point_in"`
	}
	if err := r.settings("config.json", &settings); err != nil {
		return err
	} else if settings.Architecture != "jump_relu" {
		return fmt.Errorf("its architecture is %q, and lmx reads Gemma Scope's jump_relu", settings.Architecture)
	}
	r.Coder.Model = settings.Model
	var input, output runtime.Site
	if match := scopeHook.FindStringSubmatch(settings.Input); match != nil {
		r.Name += "/layer_" + match[1]
		output = map[string]runtime.Site{
			"output": runtime.Residual, "self_attn.o_proj.input": runtime.Head, "post_feedforward_layernorm.output": runtime.MLPOut, beforeMLP: runtime.MLPOut,
		}[match[2]]
		if input = output; match[2] == beforeMLP {
			input = runtime.MLPInput
		}
	}
	return r.readJumpReLU(input, output, "w_enc", "w_dec")
}

var scopeHook = regexp.MustCompile(`layers\.(\d{1,6})\.(.+)$`)

const beforeMLP = "pre_feedforward_layernorm.output"

// isStream reports whether a site is the residual stream or a write to it.
func isStream(site runtime.Site) bool {
	return slices.Contains([]runtime.Site{runtime.Embedding, runtime.BlockInput, runtime.ResidualMid, runtime.Residual, runtime.AttentionOut, runtime.MLPOut}, site)
}
