package scheduler

import (
	"errors"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/memory"
	"lmx/runtime/internal/nn"
)

// mostFollowed is the most samples that run at once with a companion, whose logits wait on the device for all of them.
const mostFollowed = 256

// A Companion is another prompt that is given the same answer, token by token. A formula at the logits may read its own.
type Companion struct {
	Name   string  // of the formula's input
	Runner *Runner // which does nothing else meanwhile
	Prompt []int32
}

// companion is the request that one of a request's companions makes of its runner.
func (r *Request) companion(i int) *Request {
	return &Request{Prompt: r.Companions[i].Prompt, MaxTokens: r.MaxTokens, Seeds: r.Seeds}
}

// CheckCompanion reports whether one of a request's companions fits in memory.
func (r *Request) CheckCompanion(i int) error {
	return r.Companions[i].Runner.CheckRequest(r.companion(i))
}

// A follower runs one companion of all the requests in a call.
type follower struct {
	generation
	name   string
	logits kernels.Tensor // a row for each branch that the step follows
}

// withCompanions calls work with a follower for each companion, once all have their memory.
func withCompanions(requests []Request, followers []*follower, work func([]*follower) error) error {
	i := len(followers)
	if len(requests) == 0 || i == len(requests[0].Companions) {
		return work(followers)
	}
	r, samples := requests[0].Companions[i].Runner, 0
	var d demand
	for n := range requests {
		d, samples = d.plus(r.requestDemand(requests[n].companion(i))), min(samples+len(requests[n].Seeds), mostFollowed)
	}
	d.keptBytes, d.accompanies = 4*int64(samples)*int64(r.model.Outputs()), true
	return r.within(d, func() error {
		logits, err := r.device.Alloc(kernels.F32, samples, r.model.Outputs())
		if err != nil {
			return memory.Exhausted(err)
		}
		defer r.device.Free(logits.Buffer)
		f := &follower{generation: generation{Runner: r}, name: requests[0].Companions[i].Name, logits: logits}
		if err = work(append(followers, f)); errors.Is(err, kernels.ErrExhausted) {
			return errors.New(err.Error()) // that was the caller's own, and some requests are done
		}
		return err
	})
}

// start begins an attempt. An earlier one may have left pages held or half written.
func (f *follower) start() {
	if f.decode.stack != nil {
		f.pass.Begin()
		f.pool.Reset()
	}
	f.decode, f.reserved = f.newStep(f.model.Decoder), 0
}

func (f *follower) mostSamples(request *Request) int {
	shared, each := f.pagesNeeded(request)
	return min(f.logits.Rows, (f.pool.Limit()-shared)/each)
}

func (f *follower) pagesOf(request *Request, samples int) int {
	shared, each := f.pagesNeeded(request)
	return shared + samples*each
}

func (f *follower) admit(request *Request, samples int) *branch {
	j := &job{order: &order{Request: request}, reserved: f.pagesOf(request, samples)}
	f.reserved += j.reserved
	return &branch{job: j, pool: f.pool, tokens: slices.Clone(request.Prompt)}
}

func (f *follower) retire(b *branch, isLast bool) {
	if f.pool.Release(b.pages...); isLast {
		f.reserved -= b.reserved
	}
}

// follow brings the ith companion of each branch level with it, and leaves its logits in a row of its own.
func (f *follower) follow(branches []*branch, i int) error {
	for done := 0; done < len(branches); {
		f.decode.reset()
		f.rows = f.rows[:0]
		for _, leader := range branches[done:] {
			b := leader.companions[i]
			b.tokens = append(b.tokens, leader.tokens[len(leader.Prompt)+len(b.tokens)-len(b.Prompt):]...)
			if f.schedule(b); b.computed == len(b.tokens) {
				f.rows = append(f.rows, int32(f.decode.rows-1))
			}
			if b.computed < len(b.tokens) || f.decode.full() {
				break
			}
		}
		states, err := f.record(&f.decode)
		if err == nil {
			err = f.eachLogits(states, f.rows, func(first int, logits kernels.Tensor) error {
				nn.Record(f.pass, kernels.Copy{Dst: f.logits.SliceRows(done+first, logits.Rows), Src: logits})
				return nil
			})
		}
		if err == nil {
			err = f.complete(&f.decode)
		}
		if done += len(f.rows); err != nil {
			return err
		}
	}
	return nil
}
