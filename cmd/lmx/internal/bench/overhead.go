package bench

import (
	"context"
	"slices"

	"lmx/runtime"
)

// A shared machine's speed drifts by more than a hook costs. So a hook is timed in many short pairs,
// each a part of the sampling stage with and without it, and not in a few long ones.
const (
	pairQuestions = 4
	pairsPerRound = stageQuestions / pairQuestions
)

// A hook adds captures or edits to a request.
type hook func(*runtime.GenerateRequest)

// overhead is the median share that a hook adds to a pair's time.
func (w *workloads) overhead(ctx context.Context, rounds int, add hook) float64 {
	shared := w.tokens(stageSharedTokens)
	seconds := func(add hook) float64 { return w.seconds(ctx, w.questions(shared, pairQuestions, add)) }
	// These put the shared tokens in the KV cache, which has other pages for them under an edit.
	seconds(nil)
	seconds(add)
	shares := make([]float64, rounds*pairsPerRound)
	for pair := range shares {
		var without, with float64
		if pair%2 == 0 {
			without, with = seconds(nil), seconds(add)
		} else {
			with, without = seconds(add), seconds(nil)
		}
		shares[pair] = with/without - 1
	}
	slices.Sort(shares)
	return (shares[(len(shares)-1)/2] + shares[len(shares)/2]) / 2
}

func capturing(r *runtime.GenerateRequest) {
	// An answer cut off at the limit never has its last token as input, so take the one before.
	r.Captures = []runtime.Capture{
		{Site: runtime.Residual, Position: runtime.LastPrompt},
		{Site: runtime.Residual, Position: runtime.LastGenerated, Offset: -1},
	}
}

func (w *workloads) steering() hook {
	edits := []runtime.Edit{{Site: runtime.Residual, Position: runtime.All, Action: runtime.Add, Scale: 1, From: w.directions()}}
	return func(r *runtime.GenerateRequest) { r.Edits = edits }
}
