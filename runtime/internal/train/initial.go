package train

import (
	"hash/fnv"
	"math"
	"strings"

	"lmx/runtime/internal/sampler"
	"lmx/safetensors"
)

// stream is the seed of the random numbers that have a name.
func stream(seed uint64, name string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return seed ^ hash.Sum64()
}

// uniformWeights are within ±1/√inputs, as PEFT starts an adapter's A.
func uniformWeights(seed uint64, name string, outputs, inputs int) []float32 {
	values, seed := make([]float32, outputs*inputs), stream(seed, name)
	for i := range values {
		values[i] = float32((2*float64(sampler.Uniform(seed, i)) - 1) / math.Sqrt(float64(inputs)))
	}
	return values
}

func normalWeights(seed uint64, name string, count int, deviation float64) []float32 {
	values, seed := make([]float32, count), stream(seed, name)
	for i := range values {
		radius, turn := 1-float64(sampler.Uniform(seed, 2*i)), float64(sampler.Uniform(seed, 2*i+1))
		values[i] = float32(deviation * math.Sqrt(-2*math.Log(radius)) * math.Cos(2*math.Pi*turn))
	}
	return values
}

// addHead makes a classifier's output layer, and its dense layer if the checkpoint has none.
func (n *network) addHead() {
	width := n.Outline.Top().Width()
	add := func(layer string, outputs int) {
		weight := normalWeights(n.seed, layer+".weight", outputs*width, n.recipe.Deviation)
		n.source.Put(layer+".weight", safetensors.FromFloat32s([]int{outputs, width}, weight))
		n.source.Put(layer+".bias", safetensors.FromFloat32s([]int{outputs}, make([]float32, outputs)))
	}
	add(n.recipe.Out, len(n.Labels))
	if dense := n.recipe.Dense + ".weight"; !n.source.Has(dense) && !n.source.Has(strings.TrimPrefix(dense, n.Sizes.Prefix())) {
		add(n.recipe.Dense, width)
	}
}
