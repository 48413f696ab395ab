package runtime

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"lmx/runtime/internal/scheduler"
)

const (
	mostPilotBytes  = 4 << 30 // of weights, so that they load in seconds
	firstPilotBatch = 4
	pilotTime       = 16 * time.Second // the most for one call
)

// script tells a rehearsal's requests what to answer: what the real model gave for them, or else for another.
func (m *Model) script(ctx context.Context, requests []GenerateRequest, prepared []scheduler.Request) {
	order := rand.New(rand.NewPCG(1, 2)).Perm(len(requests)) // neighbours are often alike
	answers := m.pilot(ctx, requests, order)
	for _, ids := range m.checkpoint.taught {
		answers = append(answers, [][]int32{ids})
	}
	for n := 0; n < len(order) && len(answers) > 0; n++ {
		if !requests[order[n]].IgnoreEOS {
			prepared[order[n]].Follow(answers[n%len(answers)])
		}
	}
}

// pilot really answers the first requests of an order, without their hooks, and returns each sample's tokens. It takes half the time that
// is left, or all if that finishes them, since a later filter may turn on a row's own answer. If the model fails, the run will report it.
func (m *Model) pilot(ctx context.Context, requests []GenerateRequest, order []int) (answers [][][]int32) {
	r, c := m.device.dry, m.checkpoint
	if c.preview || c.DownloadBytes() > 0 || m.rehearsedBytes > mostPilotBytes {
		return nil
	}
	defer r.countOverhead(time.Now())
	actual, err := c.Load(ctx, r.actual)
	if err != nil {
		return nil
	}
	started, allowed := time.Now(), r.pilotTime/2
	for size := firstPilotBatch; size > 0 && len(order) > 0 && err == nil; {
		size = min(size, len(order))
		batch, given := make([]GenerateRequest, size), make([][][]int32, size)
		for i := range batch {
			batch[i] = requests[order[i]]
			batch[i].Edits, batch[i].Captures, batch[i].Guide, batch[i].Companions, batch[i].Watch = nil, nil, nil, nil, nil
		}
		err = actual.Generate(ctx, batch, func(i int, samples []Generation) error {
			for _, sample := range samples {
				given[i] = append(given[i], sample.IDs)
			}
			return nil
		})
		if err == nil {
			answers, order = append(answers, given...), order[size:]
			spent := time.Since(started)
			affordable := func(limit time.Duration) int {
				return int(float64(len(answers)) * (limit - spent).Seconds() / spent.Seconds())
			}
			if size = min(4*size, affordable(allowed)); affordable(r.pilotTime) >= len(order) {
				size = len(order)
			}
		}
	}
	r.pilotTime -= min(allowed, time.Since(started))
	if errors.Join(err, actual.Close()) != nil {
		return nil
	}
	return answers
}
