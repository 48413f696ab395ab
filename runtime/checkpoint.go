package runtime

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"lmx/runtime/internal/config"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/models"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/peft"
	"lmx/runtime/internal/weights"
)

// CheckpointOptions adjust OpenCheckpoint.
type CheckpointOptions struct {
	// Progress, if set, hears of each download as it advances.
	Progress func(file string, done, total int64)
	// Warn, if set, hears of a long wait, and of a branch that has moved or could not be checked.
	Warn func(text string)
	// Versions, if not nil, remembers the commit of each branch, so that all that is opened with it sees the same one.
	Versions map[string]string
	// Offline reads only the files that are already downloaded, as HF_HUB_OFFLINE does.
	Offline bool
}

// A Checkpoint is a model as transformers saves it, with any adapter that PEFT saved for it. Its files are fetched when first needed.
type Checkpoint struct {
	repos
	source  string
	adapter *peft.Adapter // or nil
	config  *config.Config
	outline *nn.Model // shapes without weights
	sizes   weights.Loader
	preview bool      // of a training's result: the repo has the weights from before it
	taught  [][]int32 // the answers in that training's examples, in a rehearsal

	precision *Precision // nil for the device's
	converted string     // a folder, or empty

	mutex     sync.Mutex
	tokenizer *Tokenizer
}

// OpenCheckpoint opens a folder, or a Hugging Face name with an optional @revision. Either may be a LoRA adapter.
// It reads only config.json and the adapter, and refuses an architecture or a setting that lmx does not support.
func OpenCheckpoint(ctx context.Context, source string, options CheckpointOptions) (*Checkpoint, error) {
	r, err := openRepos(ctx, source, options)
	if err != nil {
		return nil, err
	}
	path, err := r.file(ctx, "config.json")
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{source: source, repos: r}
	if c.config, err = config.Read(path); err != nil {
		return nil, err
	}
	if r.adapting != nil {
		if c.adapter, err = r.adapting.Open(filesOf(ctx, r.named)); err != nil {
			return nil, err
		}
		if c.config, err = c.adapter.Configure(c.config); err != nil {
			return nil, err
		}
	}
	if c.outline, err = models.Build(c.config, &c.sizes); err != nil {
		return nil, err
	}
	return c, nil
}

// Info describes a model. The sizes of an encoder-decoder are its decoder's.
type Info struct {
	Family string // config.json's model_type
	Task   string // "generation", "classification", "token classification", "masked tokens" or "features"

	Layers, Width, MLPWidth int
	Heads, KVHeads, HeadDim int
	Vocabulary              int
	Context                 int   // the most tokens in a sequence
	EncoderLayers           int   // 0 unless the model is an encoder-decoder
	Parameters              int64 // in the weight matrices and embeddings

	// In a mixture, each token goes to ChosenExperts of a layer's Experts, and MLPWidth is one expert's. Otherwise both are 0.
	Experts, ChosenExperts int
	ActiveParameters       int64 // Parameters without the experts that one token does not go to

	Labels                []string // a classifier's, in the order of its logits
	Generates, Classifies bool
}

// Info describes the model.
func (c *Checkpoint) Info() Info {
	m, top := c.outline, c.outline.Top()
	hidden, _ := top.SiteShape(hooks.Point{Site: hooks.MLPHidden, Layer: len(top.Blocks) - 1})
	info := Info{
		Family: c.config.String("model_type", ""), Task: string(m.Task),
		Layers: len(top.Blocks), Width: top.Width(), MLPWidth: hidden.Width,
		Heads: top.Heads.Queries, KVHeads: top.Heads.KVs, HeadDim: top.Heads.Dim,
		Vocabulary: top.Embedding.Tokens.Rows, Context: m.Context, Parameters: c.sizes.MatrixElements,
		Labels: slices.Clone(m.Labels), Generates: m.Task == nn.Generation, Classifies: m.Task == nn.Classification,
	}
	info.ActiveParameters = info.Parameters - top.IdleElements()
	if mixture := top.Mixture(); mixture != nil {
		info.Experts, info.ChosenExperts, info.MLPWidth = mixture.Count(), mixture.Chosen, mixture.Experts.Down.Weight.Cols
	}
	if isEncoderDecoder(m) {
		info.EncoderLayers = len(m.Encoder.Blocks)
	}
	return info
}

func isEncoderDecoder(m *nn.Model) bool { return m.Encoder != nil && m.Decoder != nil }

// Revision is the Hugging Face commit, or "" for a folder.
func (c *Checkpoint) Revision() string { return c.named.Revision() }

// readSpecialTokens takes the special token ids, and nothing else, from generation_config.json.
func (c *Checkpoint) readSpecialTokens(ctx context.Context, model *nn.Model) error {
	path, err := c.file(ctx, "generation_config.json")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	settings, err := config.Read(path)
	if err != nil {
		return err
	}
	if settings.Has("eos_token_id") {
		model.EndTokens = settings.TokenIDs("eos_token_id")
	}
	start := settings.Int("decoder_start_token_id", int(model.DecoderStart))
	if start < 0 || start >= model.Top().Embedding.Tokens.Rows {
		settings.Fail("decoder_start_token_id", "is outside the vocabulary")
	}
	model.DecoderStart = int32(start)
	return settings.Err()
}
