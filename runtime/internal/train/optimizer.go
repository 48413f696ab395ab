package train

import (
	"math"

	"lmx/kernels"
)

// Optimizer is AdamW's settings.
type Optimizer struct {
	LearningRate          float64
	Schedule              string
	WarmupSteps           int
	WeightDecay, ClipNorm float64
	Beta1, Beta2, Epsilon float64
}

// The schedules.
const (
	Constant = "constant"
	Linear   = "linear"
	Cosine   = "cosine"
)

// rate is the learning rate after some steps are done, as in transformers' schedules.
func (o *Optimizer) rate(done, total int) float64 {
	if done < o.WarmupSteps {
		return o.LearningRate * float64(done) / float64(o.WarmupSteps)
	}
	switch progress := float64(done-o.WarmupSteps) / float64(total-o.WarmupSteps); o.Schedule {
	case Linear:
		return o.LearningRate * (1 - progress)
	case Cosine:
		return o.LearningRate * (1 + math.Cos(math.Pi*progress)) / 2
	}
	return o.LearningRate
}

// gradientNorm is the length of the whole gradient.
func (n *network) gradientNorm(squares kernels.Tensor) (float64, error) {
	var ops []kernels.Op
	first := 0
	for _, p := range n.parameters {
		if !p.Written {
			ops = append(ops, &kernels.Clear{X: p.Gradient})
		}
		ops = append(ops, &kernels.SumSquares{Out: squares.SliceRows(first, p.Value.Rows), X: p.Gradient})
		first += p.Value.Rows
	}
	if err := n.device.Run(ops); err != nil {
		return 0, err
	}
	values, err := n.download(squares)
	total := 0.0
	for _, value := range values {
		total += float64(value)
	}
	return math.Sqrt(total), err
}

// update takes the step with the given number, from 1. As in transformers, vectors do not decay.
func (n *network) update(o *Optimizer, step int, rate, norm float64) error {
	correction := math.Sqrt(1 - math.Pow(o.Beta2, float64(step)))
	numbers := kernels.AdamWStep{
		GradientScale: 1, MeanGain: float32(1 - o.Beta1), SquareGain: float32(1 - o.Beta2), Shrink: 1,
		Rate: float32(rate * correction / (1 - math.Pow(o.Beta1, float64(step)))), Epsilon: float32(o.Epsilon * correction),
	}
	if o.ClipNorm > 0 {
		numbers.GradientScale = float32(min(1, o.ClipNorm/(norm+1e-6)))
	}
	ops := make([]kernels.Op, len(n.parameters))
	for i, p := range n.parameters {
		op := &kernels.AdamW{Value: p.Value, Mean: p.mean, Square: p.square, Gradient: p.Gradient, AdamWStep: numbers}
		if ops[i], p.Written = op, false; !p.vector {
			op.Shrink = float32(1 - rate*o.WeightDecay)
		}
	}
	return n.device.Run(ops)
}

func (n *network) download(t kernels.Tensor) ([]float32, error) {
	values := make([]float32, t.Rows*t.Cols)
	return values, n.device.Download(kernels.Bytes(values), t)
}
