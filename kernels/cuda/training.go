package cuda

import (
	"errors"
	"fmt"

	"lmx/kernels"
	"lmx/kernels/conformance"
	"lmx/kernels/ptx"
)

// training is what a device holds once it has taken a gradient.
type training struct {
	tested  bool
	scratch [2]kernels.Tensor
}

// TestTraining is the self-test of the ops of training. It waits until they are needed, so that other runs do not compile them.
func (d *device) TestTraining() error {
	if d.training.tested {
		return nil
	}
	defer func(launches int64) { d.launches = launches }(d.launches)
	for _, c := range conformance.TrainingCases(d.compute, conformance.Tiny) {
		if err := c.Check(d); err != nil {
			return fmt.Errorf("%s failed its self-test, so its gradients and expressions cannot be trusted; use --device cpu: %w", d.info.Name, err)
		}
	}
	d.training.tested = true
	return nil
}

func (d *device) runTraining(op kernels.Op) error {
	switch op := op.(type) {
	case *kernels.Product:
		return d.product(op)
	case *kernels.ExpertProduct:
		return d.expertProduct(op)
	case *kernels.RouteGradient:
		k, logits := ptx.RouteGradient{}, op.Route.Logits
		return d.launch(k, grid{ceilDiv(logits.Rows, k.Rows()), 1, 1}, op.DLogits, op.DWeights, op.Route.Weights, logits, logits.Rows, logits.Cols, op.Route.Normalize)
	case *kernels.CombineGradient:
		k, places := ptx.CombineGradient{}, op.Combine.Routing.Places
		return d.launch(k, grid{places.Rows, ceilDiv(places.Cols, k.Threads()/32), 1},
			op.DX, op.DWeights, op.DOut, op.Combine.X, op.Combine.Weights, places, op.DOut.Cols, places.Cols)
	case *kernels.DenseAttention:
		return d.denseAttention(op)
	case *kernels.DenseAttentionGradient:
		return d.denseAttentionGradient(op)
	case *kernels.AttentionSoftmaxGradient:
		return d.launch(ptx.AttentionSoftmaxGradient{}, grid{op.D.Rows, op.Heads, 1}, op.D, op.Weights, op.D.Cols/op.Heads)
	case *kernels.Map:
		return d.mapElements(op)
	case *kernels.Reduce:
		return d.reduce(op)
	case *kernels.SumRows:
		k := ptx.SumRows{Warps: warpsIf(op.Members.Rows > ptx.ManyWarps*op.Groups.Rows)}
		return d.launch(k, grid{op.Groups.Rows, ceilDiv(op.Src.Cols, 32), 1}, op.Dst, op.Src, pointer(op.Groups), op.Members, op.Src.Cols, op.Scale, op.Accumulate)
	case *kernels.Clear:
		return d.clear(op.X)
	case *kernels.Dropout:
		k := ptx.Dropout{Width: accessWidth(op.Out, op.X)}
		return d.launch(k, elementGrid(k, k.Width, op.X.Rows, op.X.Cols), op.Out, op.X, op.X.Cols, int(op.Mask.Seed), int(op.Mask.Threshold()), op.Scale*op.Mask.Gain())
	case *kernels.NormGradient:
		width := op.Weight.Cols
		return d.launch(ptx.NormGradient{Warps: warpsIf(width > 256)}, grid{op.X.Rows, op.X.Cols / width, 1},
			op.DX, op.Terms, op.DOut, op.X, pointer(op.Weight), width, op.Epsilon, op.Center, op.GainOnly, op.Accumulate)
	case *kernels.ActivateGradient:
		k := ptx.ActivateGradient{Function: op.Function, Width: accessWidth(op.DX, op.DUp, op.DOut, op.X, op.Up)}
		if k.Formula() == "" {
			return fmt.Errorf("no GPU kernel computes activation %d", op.Function)
		}
		return d.launch(k, elementGrid(k, k.Width, op.X.Rows, op.X.Cols), op.DX, op.DUp, op.DOut, op.X, op.Up, op.X.Cols, op.Limit)
	case *kernels.CrossEntropy:
		return d.launch(ptx.CrossEntropy{Vocabulary: vocabulary(op.X)}, grid{op.X.Rows, 1, 1}, op.Losses, op.X, op.Targets, op.X.Cols, op.Scale)
	case *kernels.SumSquares:
		return d.launch(ptx.SumSquares{}, grid{op.X.Rows, 1, 1}, op.Out, op.X, op.X.Cols)
	case *kernels.AdamW:
		k := ptx.AdamW{Width: accessWidth(op.Value, op.Mean, op.Square, op.Gradient)}
		return d.launch(k, elementGrid(k, k.Width, op.Value.Rows, op.Value.Cols), op.Value, op.Mean, op.Square, op.Gradient, op.Value.Cols,
			op.GradientScale, op.MeanGain, op.SquareGain, op.Shrink, op.Rate, op.Epsilon)
	}
	return errors.New("no GPU kernel computes this op")
}

// clear goes in runs of columns, because a pass's captures are one row, which can be longer than a grid's y covers.
func (d *device) clear(x kernels.Tensor) error {
	most := largestGrid[1] * ptx.Clear{}.Threads()
	for first := 0; first < x.Cols; first += most {
		run := x.SliceCols(first, min(most, x.Cols-first))
		k := ptx.Clear{Width: accessWidth(run)}
		if err := d.launch(k, elementGrid(k, k.Width, run.Rows, run.Cols), run, run.Cols); err != nil {
			return err
		}
	}
	return nil
}

func warpsIf(many bool) int {
	if many {
		return ptx.ManyWarps
	}
	return 1
}

// scratch returns a dense tensor at the start of one of two buffers. An op must ask for both before it queues anything.
func (d *device) scratch(which int, dtype kernels.DType, rows, cols int) (_ kernels.Tensor, err error) {
	const rowBytes = 1 << 10
	memory := &d.training.scratch[which]
	if need := ceilDiv(rows*cols*dtype.Size(), rowBytes); need > memory.Rows {
		// What is queued may still read the old buffer.
		d.launches += int64(len(d.queue.launches))
		err = errors.Join(d.driver.Launch(d.queue.launches), d.Wait())
		d.queue.reset()
		d.Free(memory.Buffer)
		if *memory = (kernels.Tensor{}); err == nil {
			*memory, err = d.Alloc(kernels.F32, need+need/8, rowBytes/4)
		}
	}
	return kernels.Tensor{Buffer: memory.Buffer, DType: dtype, Rows: rows, Cols: cols, Stride: cols}, err
}
