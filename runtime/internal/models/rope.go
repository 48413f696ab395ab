package models

import (
	"math"
	"slices"

	"lmx/runtime/internal/config"
	"lmx/runtime/internal/nn"
)

// ropeSettings are RoPE's settings from wherever the config keeps them: transformers 4 writes
// rope_scaling and top-level keys, and transformers 5 writes rope_parameters.
type ropeSettings struct {
	*config.Config
	theta    float64
	dim      int // how much of a head is rotated
	context  int
	original int // the context before scaling stretched it
}

// rope reads RoPE's settings, given the family's defaults for its base and for the share of a
// head that it turns. It also returns the context, which scaling may stretch.
func (b *builder) rope(headDim, context int, theta, share float64) (*nn.Rope, int) {
	key := "rope_scaling"
	if len(b.Object(key).Keys()) == 0 {
		key = "rope_parameters"
	}
	settings := b.Object(key)
	if b.defaultScaling != nil && !b.Has(key) {
		settings = b.With(map[string]any{key: b.defaultScaling}).Object(key)
	}
	if settings.Has("full_attention") || settings.Has("sliding_attention") {
		b.Fail(key, "differs by type of layer, which this family's does not")
	}
	return b.ropeFrom(settings, headDim, context, b.Positive("rope_theta", theta), share)
}

// ropeOfLayers is rope for one type of layer, in a family whose types each have their own and turn whole heads.
// The base and the scaling are what transformers 4 wrote for that type.
func (b *builder) ropeOfLayers(layerType string, scaling *config.Config, headDim, context int, theta float64) (*nn.Rope, int) {
	byType := b.Object("rope_parameters")
	for _, key := range byType.Keys() {
		if key != "full_attention" && key != "sliding_attention" {
			byType.Fail(key, "is set, but this family has settings only for full_attention and for sliding_attention")
		}
	}
	settings := byType.Object(layerType)
	if theta = settings.Positive("rope_theta", theta); len(scaling.Keys()) > 0 {
		settings.OneOf("rope_type", "default", "default") // or it would be scaled in two ways
		settings = scaling
	}
	rope, context := b.ropeFrom(settings, headDim, context, theta, 1)
	if 2*len(rope.Frequencies) != headDim {
		b.Fail("partial_rotary_factor", "is not 1, but this family rotates whole heads")
	}
	if rope.LongAfter > 0 {
		settings.Fail("long_factor", "is set, but lmx does not support LongRoPE for one type of layer")
	}
	return rope, context
}

func (b *builder) ropeFrom(settings *config.Config, headDim, context int, theta, share float64) (*nn.Rope, int) {
	s := ropeSettings{Config: settings, context: context, theta: settings.Positive("rope_theta", theta)}
	s.original = b.size("original_max_position_embeddings", s.Count("original_max_position_embeddings", context, maxSize))
	share = s.Positive("partial_rotary_factor", b.Positive("partial_rotary_factor", share))
	s.dim = int(float64(headDim) * min(share, 2))
	if s.dim < 2 || s.dim > headDim || s.dim%2 != 0 {
		b.Fail("partial_rotary_factor", "is %g, which does not give an even part of a head of %d", share, headDim)
		s.dim = 2
	}

	typeKey := "rope_type"
	if !s.Has(typeKey) {
		typeKey = "type"
	}
	// Phi-3's first configs call LongRoPE by two other names.
	if b.String("model_type", "") == "phi3" && slices.Contains([]string{"su", "yarn"}, s.String(typeKey, "")) {
		return s.longRope(), context
	}
	switch s.OneOf(typeKey, "default", "default", "linear", "llama3", "yarn", "longrope") {
	case "linear":
		factor := s.Positive("factor", 0)
		return s.slowed(func(int, float64) float64 { return 1 / factor }, 1), stretch(context, context, factor)
	case "llama3":
		return s.llama3(), context
	case "yarn":
		return s.yarn(), stretch(context, s.original, s.factor())
	case "longrope":
		return s.longRope(), context
	}
	return s.slowed(func(int, float64) float64 { return 1 }, 1), context
}

// stretch allows for configs that add scaling and leave max_position_embeddings as it was.
func stretch(context, original int, factor float64) int {
	return max(context, int(min(float64(original)*factor, maxSize)))
}

// slowed multiplies each pair's plain frequency by a share.
func (s ropeSettings) slowed(share func(pair int, frequency float64) float64, amplitude float64) *nn.Rope {
	rope := &nn.Rope{Frequencies: make([]float32, s.dim/2), Amplitude: float32(amplitude)}
	for pair := range rope.Frequencies {
		// Rounded to f32 at each step, as the frequencies were in training.
		frequency := float64(1 / float32(math.Pow(s.theta, float64(float32(2*pair)/float32(s.dim)))))
		rope.Frequencies[pair] = float32(frequency * share(pair, frequency))
	}
	return rope
}

func (s ropeSettings) factor() float64 {
	return s.Positive("factor", float64(s.context)/float64(s.original))
}

// blend goes from 1/factor, for waves too slow to repeat within the original context, up to 1.
func blend(fast, factor float64) float64 {
	fast = min(max(fast, 0), 1)
	return fast + (1-fast)/factor
}

func (s ropeSettings) llama3() *nn.Rope {
	factor, low, high := s.Positive("factor", 0), s.Positive("low_freq_factor", 0), s.Positive("high_freq_factor", 0)
	return s.slowed(func(_ int, frequency float64) float64 {
		turns := float64(s.original) * frequency / (2 * math.Pi)
		return blend((turns-low)/(high-low), factor)
	}, 1)
}

func (s ropeSettings) yarn() *nn.Rope {
	factor := s.factor()
	gain := func(weight float64) float64 { return 1 + 0.1*weight*math.Log(max(factor, 1)) }
	amplitude := gain(1)
	if some, all := s.Float("mscale", 0), s.Float("mscale_all_dim", 0); some != 0 && all != 0 {
		amplitude = gain(some) / gain(all)
	}

	// pairTurning is the pair that makes so many turns within the original context.
	pairTurning := func(turns float64) float64 {
		return float64(s.dim) * math.Log(float64(s.original)/(turns*2*math.Pi)) / (2 * math.Log(s.theta))
	}
	low, high := pairTurning(s.Positive("beta_fast", 32)), pairTurning(s.Positive("beta_slow", 1))
	if s.Bool("truncate", true) {
		low, high = math.Floor(low), math.Ceil(high)
	}
	low, high = max(low, 0), min(high, float64(s.dim-1))
	if low == high {
		high += 0.001
	}
	return s.slowed(func(pair int, _ float64) float64 {
		return blend(1-(float64(pair)-low)/(high-low), factor)
	}, s.Positive("attention_factor", amplitude))
}

func (s ropeSettings) longRope() *nn.Rope {
	amplitude := math.Sqrt(1 + math.Log(max(s.factor(), 1))/math.Log(float64(s.original)))
	dividedBy := func(key string) *nn.Rope {
		factors := s.Floats(key)
		if len(factors) != s.dim/2 || slices.Min(factors) <= 0 {
			s.Fail(key, "must list %d numbers above 0", s.dim/2)
			factors = slices.Repeat([]float64{1}, s.dim/2)
		}
		return s.slowed(func(pair int, _ float64) float64 { return 1 / factors[pair] }, s.Positive("attention_factor", amplitude))
	}
	for _, key := range []string{"short_mscale", "long_mscale"} {
		if s.Has(key) {
			s.Fail(key, "is set, which lmx does not support")
		}
	}
	rope := dividedBy("short_factor")
	rope.LongFrequencies, rope.LongAfter = dividedBy("long_factor").Frequencies, s.original
	return rope
}
