package scheduler

import (
	"errors"
	"fmt"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/memory"
	"lmx/runtime/internal/nn"
)

const (
	// idleBytes is the most cache that is kept for prompts that may come again.
	idleBytes = 512 << 20
	// logitBytes is the most logits held at once, unless a batch is large.
	logitBytes = 32 << 20
	// hookBytes is the most that captures and edits add to a full batch.
	hookBytes = 1 << 30
	// A step's scratch is one tensor, whose columns are counted in 31 bits. A step is filled to
	// at most mostStepBytes, and what cannot be divided may add as much again.
	mostStepBytes = 3 << 30
	// A slot's number must fit in 32 bits.
	mostPages = 1 << 26
)

// A demand is what some requests need of the device.
type demand struct {
	pages       int   // the most that one request must hold at once
	totalPages  int   // what all of them could use
	stepBytes   int64 // the most that cannot be divided among steps: a decoder's token, or an encoder's sequence
	keys        int
	hostBytes   int64 // the most that one request is sure to capture
	keptBytes   int64 // the most that one request keeps on the device beside its pages, such as its formulas' weights
	hooked      bool
	accompanies bool // it is a companion's, and must leave room for the model that it follows
}

func (d demand) plus(other demand) demand {
	return demand{
		max(d.pages, other.pages), min(d.totalPages+other.totalPages, mostPages), max(d.stepBytes, other.stepBytes),
		max(d.keys, other.keys), max(d.hostBytes, other.hostBytes), max(d.keptBytes, other.keptBytes), d.hooked || other.hooked, other.accompanies,
	}
}

// demandOf is the demand of one sequence, less its pages.
func (r *Runner) demandOf(edits []hooks.Edit, captures []hooks.Capture, encoderLength, decoderLength int) demand {
	d := demand{
		keys: max(encoderLength, decoderLength), hooked: len(edits)+len(captures) > 0,
		hostBytes: 2 * resultBytes(captures, encoderLength, decoderLength), // they are held twice as they are joined
	}
	if encoderLength > 0 {
		c := r.costOf(r.model.Encoder, d.keys)
		d.stepBytes = c.ofTokens(edits, 0, encoderLength) + c.ofCaptures(captures, 0, encoderLength)
	}
	if decoderLength > 0 {
		d.stepBytes = max(d.stepBytes, r.costOf(r.model.Decoder, d.keys).ofDearestToken(edits, captures, decoderLength))
	}
	var scratch int64
	for _, f := range hooks.Formulas(edits, captures) {
		scratch, d.keptBytes = max(scratch, f.ScratchBytes()), d.keptBytes+f.WeightBytes
	}
	d.stepBytes += scratch
	return d
}

func (r *Runner) costOf(stack *nn.Stack, keys int) cost { return cost{stack, r.rowBytes[stack], keys} }

// limits are how a call uses the memory that it has reserved.
type limits struct {
	stepBytes    int64 // a step takes no more tokens once it costs this much
	scratchBytes int64 // the most that a step can then need
	logitRows    int
	ringBytes    int64 // for each buffer of the capture ring
	pages        int
	keys         int
	hostBytes    int64 // for the captures of the samples that are running
}

// passBytes adds room for a pass's inputs to its scratch.
func passBytes(scratch int64) int64 { return scratch + scratch/2 }

// leastBytes is the memory that a demand takes in the smallest steps.
func (r *Runner) leastBytes(d demand) int64 {
	return int64(d.pages)*r.pageBytes + passBytes(d.stepBytes) + d.keptBytes + r.model.LogitRowBytes()
}

// ample are the limits on a step that more memory would not improve.
func (r *Runner) ample(d demand) limits {
	rows := max(logitBytes/4/r.model.Outputs(), r.batchTokens/8)
	l := limits{
		stepBytes: int64(r.batchTokens) * max(r.rowBytes[r.model.Encoder], r.rowBytes[r.model.Decoder]),
		logitRows: max(1, min(rows, int(hookBytes/r.model.LogitRowBytes()))),
	}
	if d.hooked {
		l.stepBytes, l.ringBytes = l.stepBytes+hookBytes, ringBytes
	}
	l.stepBytes = min(l.stepBytes, mostStepBytes)
	return l
}

// extraBytes is what steps within some limits take beyond leastBytes.
func (r *Runner) extraBytes(l limits) int64 {
	return passBytes(l.stepBytes) + int64(l.logitRows-1)*r.model.LogitRowBytes() + ringSize*l.ringBytes
}

// mostBytes is the memory beyond which a demand would run no faster.
func (r *Runner) mostBytes(d demand) int64 {
	cache, steps := int64(max(d.totalPages+r.pool.IdleLimit(), r.capacity))*r.pageBytes, r.extraBytes(r.ample(d))
	return r.leastBytes(d) + steps + max(cache, steps)
}

// divide shares out bytes, which are at least leastBytes. The KV cache gets half or more of what is spare.
func (r *Runner) divide(d demand, bytes int64) limits {
	spare, l := bytes-r.leastBytes(d), r.ample(d)
	if share := float64(spare/2) / float64(r.extraBytes(l)); share < 1 {
		l.stepBytes, l.ringBytes = int64(share*float64(l.stepBytes)), int64(share*float64(l.ringBytes))
		l.logitRows = 1 + int(share*float64(l.logitRows-1))
	}
	l.scratchBytes, l.keys = l.stepBytes+d.stepBytes+int64(l.logitRows)*r.model.LogitRowBytes(), d.keys
	l.hostBytes = r.budget.HostFree() / 4
	l.pages = int(min(int64(d.pages)+(spare-r.extraBytes(l))/r.pageBytes, int64(r.MostPages)))
	return l
}

// check refuses a demand that cannot be met even in the smallest steps.
func (r *Runner) check(d demand) error {
	const fewer = "capture fewer layers, heads or tokens"
	switch {
	case d.pages > r.MostPages:
		return fmt.Errorf("it needs a KV cache of %d tokens, and one holds at most %d; shorten it", d.pages*kernels.PageSize, r.MostPages*kernels.PageSize)
	case d.stepBytes > mostStepBytes:
		return fmt.Errorf("it needs %s for activations and captures in one pass, which holds at most %s; shorten it, or %s",
			memory.Size(d.stepBytes), memory.Size(mostStepBytes), fewer)
	case d.hostBytes > r.budget.HostFree():
		return fmt.Errorf("it needs %s of the host's memory for its captures, but the host has %s free; %s",
			memory.Size(d.hostBytes), memory.Size(r.budget.HostFree()), fewer)
	case r.leastBytes(d) <= r.budget.Free():
		return nil
	}
	purpose := fmt.Sprintf("for a KV cache of %d tokens and its activations", d.pages*kernels.PageSize)
	return fmt.Errorf("it %w", r.budget.Check(r.leastBytes(d), purpose, "shorten it or use a larger device"))
}

// within reserves memory for a demand while attempt runs. If the device runs out all the same, as when another
// program has taken some, it calls attempt again with half the memory. No result depends on the size of a step.
func (r *Runner) within(d demand, attempt func() error) error {
	if err := r.check(d); err != nil {
		return err
	}
	r.budget.Withdraw(r)
	defer r.budget.Keep(r)
	// A quarter is left for what the call's own callbacks run, such as a guide.
	least := r.leastBytes(d)
	share := r.budget.Free() / 4 * 3
	if d.accompanies {
		share /= 3
	}
	bytes := max(least, min(r.mostBytes(d), share))
	// Rows of a batch may each have weights of their own.
	r.pass.WeightBytes = d.keptBytes + min(hookBytes, (r.budget.Free()-bytes)/2)
	for last := false; ; {
		err := r.attempt(r.divide(d, bytes), bytes, attempt)
		if err == nil {
			return nil
		}
		wanted := int64(max(r.capacity, 2*r.pool.Extent()))*r.pageBytes + max(r.scratchBytes(), passBytes(r.scratchAsked))
		// Pages may be held or half written, and the pass keeps its error.
		_ = r.pass.Wait()
		r.pass.Begin()
		r.pool.Reset()
		if !errors.Is(err, kernels.ErrExhausted) {
			return err
		}
		r.Evict()
		r.budget.EvictAll()
		if last {
			//nolint:errorlint // an outer call must not try again
			return fmt.Errorf("the work needs %s in its smallest steps, and the device did not have that; is another program using it? (%v)", memory.Size(least), err)
		}
		bytes = max(least, min(bytes, wanted)/2)
		last = bytes == least
	}
}

func (r *Runner) attempt(l limits, bytes int64, work func() error) error {
	if r.capacity > l.pages {
		r.Evict()
	}
	if r.scratchBytes() > bytes-int64(l.pages)*r.pageBytes {
		r.releaseScratch()
	}
	r.budget.Reserve(bytes)
	r.limits, r.running = l, true
	r.pool.SetLimit(l.pages)
	defer func() {
		r.budget.Release(bytes)
		r.running = false
	}()
	return work()
}

// serve runs requests within the budget. Each attempt is given those that are not yet done, and their indices.
func serve[Request, Result any](
	r *Runner, requests []Request, demandOf func(*Request) demand, done func(int, Result) error,
	attempt func(pending []Request, indices []int32, done func(int, Result) error) error,
) error {
	var d demand
	for i := range requests {
		d = d.plus(demandOf(&requests[i]))
	}
	pending, indices := requests, upTo(len(requests))
	var doneErr error
	err := r.within(d, func() error {
		finished := make([]bool, len(pending))
		err := attempt(pending, indices, func(i int, result Result) error {
			finished[i] = true
			if doneErr = done(int(indices[i]), result); doneErr != nil {
				return errStopped
			}
			return nil
		})
		if errors.Is(err, kernels.ErrExhausted) {
			pending, indices = unfinished(pending, finished), unfinished(indices, finished)
		}
		return err
	})
	if doneErr != nil {
		return doneErr
	}
	return err
}

// errStopped stands for the caller's own error, which is no reason to try again whatever it says.
var errStopped = errors.New("stopped by the caller")

func unfinished[E any](list []E, finished []bool) (rest []E) {
	for i := range list {
		if !finished[i] {
			rest = append(rest, list[i])
		}
	}
	return rest
}
