package scheduler

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
	"lmx/runtime/tensor"
)

// Compute runs a formula that reads only its own input, once for each run of values that fills that.
func (r *Runner) Compute(f *tensor.Formula, values []float32) (results []float32, err error) {
	size, result := f.Inputs[hooks.Own].Elements(), f.Shape.Elements()
	callBytes := f.CallBytes + inputWeight*4*int64(size)
	compute := func() error {
		most := int(max(1, min(r.limits.stepBytes, hooks.ChunkBytes)/callBytes))
		for done := len(results) / result; done*size < len(values); done = len(results) / result {
			calls := make([]tensor.Call, min(most, len(values)/size-done))
			for i := range calls {
				calls[i].Formula = f
			}
			r.pass.Begin()
			inputs := map[string]kernels.Tensor{hooks.Own: r.pass.Floats(values[done*size:][:len(calls)*size], size)}
			more, err := nn.Read[float32](r.pass, r.pass.Machine.Forward(r.pass, calls, inputs))
			if err != nil {
				return err
			}
			results = append(results, more...)
		}
		return nil
	}
	if r.running { // a callback shares its call's memory
		err = compute()
	} else {
		err = r.within(demand{stepBytes: f.SharedBytes + callBytes, hooked: true}, compute)
	}
	return results, err
}
