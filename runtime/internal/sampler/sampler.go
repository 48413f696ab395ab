package sampler

import (
	"errors"

	"lmx/kernels"
)

// Settings say how to choose. The zero value is greedy.
type Settings = kernels.Sampling

// A Row asks for one token for each of several samples from one row of logits.
type Row struct {
	Settings
	Uniforms []float32
	Entropy  bool // work out each Choice's Entropy
	// Shortlist, if not 0, asks instead for a Choice for each of so many likeliest tokens, up to kernels.MaxTopK.
	Shortlist int
}

// A Choice is a token with its log-probability under the model, and under the distribution sampled from.
type Choice struct {
	Token                    int32
	LogProb, SamplingLogProb float32
	Entropy                  float32 // of the model's own distribution
}

// Uniform is a sample's random number for its nth token: SplitMix64's nth output from a scrambled
// seed. It has no state, so it cannot depend on what else is sampled.
func Uniform(seed uint64, n int) float32 {
	mix := func(z uint64) uint64 {
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		return z ^ z>>31
	}
	return float32(mix(mix(seed)+uint64(n+1)*0x9e3779b97f4a7c15)>>40) / (1 << 24)
}

// ErrNotFinite is returned for logits that hold NaN or +Inf.
var ErrNotFinite = errors.New("the model's logits are not finite: an intervention made them so, its weights are damaged, or it overflowed f16 (try bf16 or f32)")
