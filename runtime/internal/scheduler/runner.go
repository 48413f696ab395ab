package scheduler

import (
	"cmp"
	"fmt"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
	"lmx/runtime/internal/memory"
	"lmx/runtime/internal/nn"
	"lmx/runtime/tensor"
)

// A Runner runs one model on one device.
type Runner struct {
	model       *nn.Model
	device      kernels.Device
	budget      *memory.Budget
	batchTokens int
	pass        *nn.Pass
	pool        *kvcache.Pool
	caches      map[*nn.Stack][]nn.KV // the stacks number their pages alike
	capacity    int
	chains      chains
	ring        [ringSize]kernels.Tensor

	pageBytes    int64
	rowBytes     map[*nn.Stack]int64
	running      bool
	limits       limits // of the call that is running
	scratchAsked int64  // by the last step

	// MostPages bounds the KV cache, whatever memory there is.
	MostPages int
	// TokensComputed counts the tokens that have gone through a stack.
	TokensComputed int64
}

// NewRunner returns a Runner whose calls take their memory from a budget.
func NewRunner(model *nn.Model, device kernels.Device, batchTokens int, budget *memory.Budget) *Runner {
	info := device.Info()
	pageBytes := model.PageBytes(info.Compute, info.Cards)
	r := &Runner{
		model: model, device: device, budget: budget, batchTokens: batchTokens, pass: nn.NewPass(device),
		pool:   kvcache.NewPool(0, int(min(idleBytes/pageBytes, 4096))),
		caches: map[*nn.Stack][]nn.KV{}, chains: chains{}, rowBytes: map[*nn.Stack]int64{}, MostPages: mostPages,
	}
	// While the cache grows, one of its tensors exists twice.
	r.pageBytes = pageBytes + int64(kernels.PageSize*model.Top().Heads.KVWidth()*info.Compute.Size())
	for _, stack := range []*nn.Stack{model.Encoder, model.Decoder} {
		if stack != nil {
			r.caches[stack], r.rowBytes[stack] = make([]nn.KV, stack.CacheLayers()), stack.RowBytes(info.Compute)
		}
	}
	return r
}

// ShareWeights is as for an nn.Pass.
func (r *Runner) ShareWeights(loaded func(tensor.Source) (kernels.Weight, bool)) {
	r.pass.ShareWeights(loaded)
}

// Close releases the cache and the scratch memory.
func (r *Runner) Close() {
	r.budget.Withdraw(r)
	r.Evict()
}

// CachedBytes is the memory that the Runner holds.
func (r *Runner) CachedBytes() int64 { return int64(r.capacity)*r.pageBytes + r.scratchBytes() }

// Evict releases that memory, and so forgets every cached prompt.
func (r *Runner) Evict() {
	r.releaseScratch()
	r.eachCache(func(_ *nn.Stack, _ int, pages *kernels.Tensor) { r.release(pages) })
	r.pool.Reset()
	r.capacity = 0
}

func (r *Runner) scratchBytes() int64 {
	bytes := r.pass.Bytes()
	for _, buffer := range r.ring {
		bytes += 4 * int64(buffer.Cols)
	}
	return bytes
}

func (r *Runner) releaseScratch() {
	r.pass.Close()
	for i := range r.ring {
		r.release(&r.ring[i])
	}
}

func (r *Runner) release(t *kernels.Tensor) {
	if t.Present() {
		r.device.Free(t.Buffer)
	}
	*t = kernels.Tensor{}
}

func (r *Runner) eachCache(visit func(stack *nn.Stack, layer int, pages *kernels.Tensor)) {
	for stack, layers := range r.caches {
		for layer := range layers {
			visit(stack, layer, &layers[layer].Keys)
			visit(stack, layer, &layers[layer].Values)
		}
	}
}

// grow makes the cache cover every page handed out. It moves one tensor at a time, so that the
// old cache and the new never both exist.
func (r *Runner) grow() (err error) {
	if r.pool.Extent() <= r.capacity {
		return nil
	}
	capacity := min(2*r.pool.Extent(), r.pool.Limit())
	r.pass.Begin()
	r.eachCache(func(stack *nn.Stack, layer int, pages *kernels.Tensor) {
		stack.MoveTo(r.pass, layer)
		if err = cmp.Or(err, r.pass.Run()); err != nil {
			return
		}
		old := *pages
		var larger kernels.Tensor
		if larger, err = r.device.AllocPages(capacity, stack.Heads.KVs, stack.Heads.Dim); err != nil {
			err = memory.Exhausted(err)
			return
		}
		if *pages = larger; old.Present() {
			r.pass.Add(&kernels.Copy{Dst: larger.SliceRows(0, r.capacity), Src: old.SliceRows(0, r.capacity)})
			err = r.pass.Run()
			r.device.Free(old.Buffer)
		}
	})
	r.pass.Leave()
	err = cmp.Or(err, r.pass.Run())
	if err != nil {
		return fmt.Errorf("growing the KV cache to %d tokens: %w", capacity*kernels.PageSize, err)
	}
	r.capacity = capacity
	return nil
}

// finalStates are what the head reads, with the recorder that has the hooks on their logits.
type finalStates struct {
	kernels.Tensor
	recorder *nn.Inference
}

// run executes a step, delivers its captures, and returns the final states. They last until the next step.
func (r *Runner) run(s *step) (finalStates, error) {
	states, err := r.record(s)
	if err != nil {
		return finalStates{}, err
	}
	return states, r.complete(s)
}

// record is the first half of run. Ops that are added before complete reach the device with the step's own.
func (r *Runner) record(s *step) (finalStates, error) {
	stack := s.stack
	r.scratchAsked = s.scratchBytes() + int64(min(s.rows, r.limits.logitRows))*r.model.LogitRowBytes()
	if err := r.grow(); err != nil {
		return finalStates{}, err
	}
	if err := r.pass.Reserve(r.scratchAsked, r.limits.scratchBytes); err != nil {
		return finalStates{}, err
	}
	recorder := nn.NewInference(r.pass, s.segments, &s.table, r.caches[stack])
	s.captured, recorder.Batch().Companions, recorder.Batch().CompanionRows = recorder.Captured, s.companions, s.companionRows
	if len(s.copyFrom) > 0 {
		from, to := r.pass.Ints(s.copyFrom, 1), r.pass.Ints(s.copyTo, 1)
		for i, kv := range r.caches[stack][s.entry.Layer:] {
			stack.MoveTo(r.pass, s.entry.Layer+i)
			r.pass.Add(&kernels.Copy{Dst: kv.Keys, Src: kv.Keys, DstRows: to, SrcRows: from})
			r.pass.Add(&kernels.Copy{Dst: kv.Values, Src: kv.Values, DstRows: to, SrcRows: from})
		}
		r.pass.Leave()
	}
	states := finalStates{recorder.Forward(stack, s.entry), recorder}
	if decoder := r.model.Decoder; !stack.Causal && decoder != nil {
		recorder.Remember(decoder, r.caches[decoder], states.Tensor)
	}
	err := r.eachLogits(states, recorder.Batch().CapturedLogits(), func(int, kernels.Tensor) error { return nil })
	recorder.Batch().CaptureValues(s.captured)
	return states, err
}

func (r *Runner) complete(s *step) error {
	if err := r.pass.Run(); err != nil {
		return err
	}
	r.TokensComputed += int64(s.rows)
	r.pool.EndStep()
	for _, page := range s.copyFrom {
		r.pool.Release(page)
	}
	return s.deliver(r.pass)
}

// eachLogits records the head on the chosen rows of states, a bounded number at a time, and calls
// use with the logits of rows[first:first+logits.Rows].
func (r *Runner) eachLogits(states finalStates, rows []int32, use func(first int, logits kernels.Tensor) error) error {
	most := r.limits.logitRows
	for first := 0; first < len(rows); first += most {
		mark := r.pass.Mark()
		logits := r.model.Logits(states.recorder, nn.Value{Tensor: states.Tensor}, rows[first:min(first+most, len(rows))])
		if err := use(first, logits.Tensor); err != nil {
			return err
		}
		r.pass.Release(mark)
	}
	return nil
}

func finishCaptures(captures []hooks.Capture, seen [][]hooks.Token, encoderLength, decoderLength int) []hooks.Result {
	results := make([]hooks.Result, len(captures))
	for i := range captures {
		length := decoderLength
		if captures[i].Encoder {
			length = encoderLength
		}
		results[i] = captures[i].Finish(seen[i], length)
	}
	return results
}
