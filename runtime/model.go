package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lmx/runtime/internal/autograd"
	"lmx/runtime/internal/models"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/scheduler"
	"lmx/runtime/internal/weights"
)

// A Model is a checkpoint loaded on a device.
type Model struct {
	checkpoint     *Checkpoint
	device         *Device
	net            *nn.Model
	runner         *scheduler.Runner
	followers      []*scheduler.Runner // as a companion
	weights        *Weights            // for the lens
	source         *weights.Source     // the CPU reads embeddings straight from its mapping
	loader         *weights.Loader
	weightBytes    int64 // reserved in the device's budget
	rehearsedBytes int64
}

// Load puts the weights on a device, downloading them first if need be.
func (c *Checkpoint) Load(ctx context.Context, device *Device) (*Model, error) {
	if device.dry != nil {
		return c.loadStandIn(device)
	}
	source, err := c.openWeights(ctx)
	if err != nil {
		return nil, err
	}
	m := &Model{checkpoint: c, device: device, source: source, loader: weights.NewLoader(source, device.backend)}
	if err := m.load(ctx); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *Model) load(ctx context.Context) (err error) {
	c, d := m.checkpoint, m.device
	if m.weightBytes, err = c.checkMemory(d, c.memory(d, m.source.Width())); err != nil {
		return err
	}
	d.budget.Reserve(m.weightBytes)
	m.loader.Format, m.loader.Converted, m.loader.Cards, m.loader.Interrupted = c.Precision(d).format(), c.converted, d.info.Cards, ctx.Err
	if m.net, err = models.Build(c.config, m.loader); err != nil {
		return err
	}
	if m.net.Task == nn.Generation {
		if err := c.readSpecialTokens(ctx, m.net); err != nil {
			return err
		}
	}
	m.runner, m.weights = m.newRunner(), c.Weights(context.WithoutCancel(ctx), WeightsOptions{})
	return nil
}

func (m *Model) newRunner() *scheduler.Runner {
	batchTokens := m.device.batchTokens
	if m.net.Decoder == nil {
		batchTokens = m.device.encoderBatchTokens
	}
	r := scheduler.NewRunner(m.net, m.device.backend, batchTokens, m.device.budget)
	r.ShareWeights(m.loadedWeight)
	return r
}

func (m *Model) newTape() *autograd.Tape {
	t := autograd.NewTape(m.device.backend, m.net)
	t.Machine().Loaded = m.loadedWeight
	return t
}

// Info describes the model.
func (m *Model) Info() Info { return m.checkpoint.Info() }

// Close releases the model's weights and its KV cache.
func (m *Model) Close() error {
	if m.runner != nil {
		m.runner.Close()
	}
	for _, r := range m.followers {
		r.Close()
	}
	m.loader.Free()
	if m.device.dry != nil {
		m.device.dry.Reserve(-m.rehearsedBytes)
	}
	m.device.budget.Release(m.weightBytes)
	m.weightBytes, m.rehearsedBytes = 0, 0
	return m.source.Close()
}

// countTokens moves the runner's count to the device's.
func (m *Model) countTokens() {
	for _, r := range append([]*scheduler.Runner{m.runner}, m.followers...) {
		m.device.tokens += r.TokensComputed
		r.TokensComputed = 0
	}
}

// A RequestError says which of a call's requests is at fault. All are checked before any runs;
// only an answer that outgrows its guide's context is found later.
type RequestError struct {
	Index int
	Err   error
}

func (e *RequestError) Error() string { return fmt.Sprintf("request %d: %v", e.Index, e.Err) }
func (e *RequestError) Unwrap() error { return e.Err }

// prepareAll checks and converts each request.
func prepareAll[Request, Prepared any](requests []Request, prepare func(*Request) (Prepared, error)) ([]Prepared, error) {
	prepared := make([]Prepared, len(requests))
	for i := range requests {
		var err error
		if prepared[i], err = prepare(&requests[i]); err != nil {
			return nil, &RequestError{i, err}
		}
	}
	return prepared, nil
}

func (m *Model) needs(task nn.Task, action string) error {
	if m.net.Task != task {
		return fmt.Errorf("%s cannot %s: its head is for %s", m.checkpoint.source, action, m.net.Task)
	}
	return nil
}

// checkIDs refuses what a stack cannot look up.
func (m *Model) checkIDs(ids []int32, what string) error {
	vocabulary := m.net.Top().Embedding.Tokens.Rows
	if len(ids) == 0 {
		return fmt.Errorf("the %s has no tokens; give it some text", what)
	}
	if len(ids) > m.net.Context {
		return fmt.Errorf("the %s has %d tokens, but the context of %s is %d; shorten it", what, len(ids), m.checkpoint.source, m.net.Context)
	}
	if i := indexOutside(ids, vocabulary); i >= 0 {
		return fmt.Errorf("the %s has the token id %d, but the vocabulary of %s has %d; check that the tokenizer is this model's",
			what, ids[i], m.checkpoint.source, vocabulary)
	}
	return nil
}

func indexOutside(ids []int32, limit int) int {
	return slices.IndexFunc(ids, func(id int32) bool { return id < 0 || int(id) >= limit })
}
