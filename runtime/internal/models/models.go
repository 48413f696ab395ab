package models

import (
	"cmp"
	"maps"
	"slices"

	"lmx/runtime/internal/config"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/weights"
)

// families is keyed by config.json's model_type.
var families = map[string]func(*builder) *nn.Model{
	"bart":        bart,
	"bert":        bert,
	"deberta":     deberta,
	"deberta-v2":  debertaV2,
	"falcon":      falcon,
	"gemma2":      gemma2,
	"gpt2":        gpt2,
	"gpt_neox":    gptNeoX,
	"llama":       llama,
	"mistral":     mistral,
	"olmo":        olmo,
	"olmo2":       olmo2,
	"phi3":        phi3,
	"qwen2":       qwen2,
	"qwen3":       qwen3,
	"roberta":     roberta,
	"t5":          t5,
	"xlm-roberta": roberta,
}

// Build makes the model that c describes. With a Loader that only counts, the model has its
// shapes and no weights, and every unsupported setting is refused all the same.
func Build(c *config.Config, loader *weights.Loader) (*nn.Model, error) {
	if !c.Has("model_type") {
		c.Fail("model_type", "is missing, so this is not the config of a transformers model")
	}
	family := c.OneOf("model_type", "", slices.Sorted(maps.Keys(families))...)
	if c.Has("quantization_config") {
		c.Fail("quantization_config", "is set, but lmx does not read quantised weights; use the model's unquantised release")
	}
	if len(c.Object("pruned_heads").Keys()) > 0 {
		c.Fail("pruned_heads", "is set, which lmx does not support")
	}
	c.Refuse("add_cross_attention", "use_bidirectional_attention")
	if !c.Bool("is_causal", true) {
		c.Fail("is_causal", "is false, which lmx does not support")
	}
	if err := c.Err(); err != nil {
		return nil, err
	}
	model := families[family](&builder{c, loader})
	if c.Has("eos_token_id") || c.IsNull("eos_token_id") {
		model.EndTokens = c.TokenIDs("eos_token_id")
	}
	return model, cmp.Or(c.Err(), loader.Err())
}
