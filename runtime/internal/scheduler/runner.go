package scheduler

import (
	"cmp"
	"fmt"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
	"lmx/runtime/internal/nn"
)

const (
	// idleBytes is the most cache that is kept for prompts that may come again.
	idleBytes = 512 << 20
	// logitBytes is the most logits held at once.
	logitBytes = 32 << 20
)

// A Runner runs one model on one device.
type Runner struct {
	model       *nn.Model
	device      kernels.Device
	batchTokens int
	pass        *nn.Pass
	pool        *kvcache.Pool
	caches      map[*nn.Stack][]nn.KV // the stacks number their pages alike
	capacity    int
	chains      chains
	shelves     [shelfCount]kernels.Tensor

	// TokensComputed counts the tokens that have gone through a stack.
	TokensComputed int64
}

// PageBytes is the size of one page of a model's cache, over all its layers.
func PageBytes(model *nn.Model, compute kernels.DType) int64 {
	var elements int
	for _, stack := range []*nn.Stack{model.Encoder, model.Decoder} {
		if stack != nil {
			elements += 2 * stack.CacheLayers() * kernels.PageSize * stack.Heads.KVWidth()
		}
	}
	return int64(elements * compute.Size())
}

// NewRunner returns a Runner whose KV cache may grow to cacheBytes.
func NewRunner(model *nn.Model, device kernels.Device, batchTokens int, cacheBytes int64) *Runner {
	pageBytes := PageBytes(model, device.Info().Compute)
	const mostPages = 1 << 26 // a slot's number must fit in 32 bits
	r := &Runner{
		model: model, device: device, batchTokens: batchTokens, pass: nn.NewPass(device),
		pool:   kvcache.NewPool(int(min(cacheBytes/pageBytes, mostPages)), int(min(idleBytes/pageBytes, 4096))),
		caches: map[*nn.Stack][]nn.KV{}, chains: chains{},
	}
	for _, stack := range []*nn.Stack{model.Encoder, model.Decoder} {
		if stack != nil {
			r.caches[stack] = make([]nn.KV, stack.CacheLayers())
		}
	}
	return r
}

// Close releases the cache and the scratch memory.
func (r *Runner) Close() {
	r.pass.Close()
	r.eachCache(func(_ *nn.Stack, _ int, pages *kernels.Tensor) { r.release(pages) })
	for i := range r.shelves {
		r.release(&r.shelves[i])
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

// fits checks that a sequence's pages can all be held at once.
func (r *Runner) fits(pages int) error {
	if pages > r.pool.Limit() {
		return fmt.Errorf("it needs a KV cache of %d tokens, and the device's memory holds %d; shorten it or use a larger device",
			pages*kernels.PageSize, r.pool.Limit()*kernels.PageSize)
	}
	return nil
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
		stack.Enter(r.pass, layer)
		if err = cmp.Or(err, r.pass.Run()); err != nil {
			return
		}
		old := *pages
		var larger kernels.Tensor
		if larger, err = r.device.AllocPages(capacity, stack.Heads.KVs, stack.Heads.Dim); err != nil {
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

// run executes a step, delivers its captures, and returns the final states. They last until the next step.
func (r *Runner) run(s *step) (kernels.Tensor, error) {
	states, err := r.record(s)
	if err != nil {
		return kernels.Tensor{}, err
	}
	return states, r.complete(s)
}

// record is the first half of run. Ops that are added before complete reach the device with the step's own.
func (r *Runner) record(s *step) (kernels.Tensor, error) {
	stack := s.stack
	if err := r.grow(); err != nil {
		return kernels.Tensor{}, err
	}
	batch := nn.NewBatch(r.pass, s.segments, &s.table)
	if s.shelved {
		batch.Captured = s.captured
	}
	s.captured = batch.Captured
	if len(s.copyFrom) > 0 {
		from, to := r.pass.Ints(s.copyFrom, 1), r.pass.Ints(s.copyTo, 1)
		for i, kv := range r.caches[stack][s.entry.Layer:] {
			stack.Enter(r.pass, s.entry.Layer+i)
			r.pass.Add(&kernels.Copy{Dst: kv.Keys, Src: kv.Keys, DstRows: to, SrcRows: from})
			r.pass.Add(&kernels.Copy{Dst: kv.Values, Src: kv.Values, DstRows: to, SrcRows: from})
		}
		r.pass.Leave()
	}
	states := stack.Forward(batch, r.caches[stack], s.entry)
	if decoder := r.model.Decoder; !stack.Causal && decoder != nil {
		decoder.Remember(batch, r.caches[decoder], states)
	}
	return states, nil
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
func (r *Runner) eachLogits(states kernels.Tensor, rows []int32, use func(first int, logits kernels.Tensor) error) error {
	most := max(logitBytes/4/r.model.Outputs(), r.batchTokens/8, 1)
	for first := 0; first < len(rows); first += most {
		mark := r.pass.Mark()
		if err := use(first, r.model.Logits(r.pass, states, rows[first:min(first+most, len(rows))])); err != nil {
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
