package scheduler

import (
	"math"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/sampler"
)

// A Candidate is a token and its log-probability.
type Candidate struct {
	ID      int32
	LogProb float32
}

// A question asks about the next-token distribution at one row of states.
type question struct {
	row     int32
	target  int32
	logProb *float32     // receives the target's; may be nil
	top     *[]Candidate // receives as many of the likeliest as its capacity; may be nil
}

// answer runs the head once on each row that is asked about. Only the answers leave the device.
func (r *Runner) answer(states finalStates, questions []question) error {
	slices.SortStableFunc(questions, func(a, b question) int { return int(a.row - b.row) })
	byRow := runs(questions, func(a, b question) bool { return a.row == b.row })
	rows := make([]int32, len(byRow))
	for i := range rows {
		rows[i] = byRow[i][0].row
	}
	return r.eachLogits(states, rows, func(first int, logits kernels.Tensor) error {
		r.pass.Add(&kernels.LogSoftmax{X: logits})
		if err := r.answerTargets(logits, byRow[first:][:logits.Rows]); err != nil {
			return err
		}
		return r.answerTop(logits, byRow[first:][:logits.Rows])
	})
}

func (r *Runner) answerTargets(logProbs kernels.Tensor, byRow [][]question) error {
	var entries []hooks.Entry
	for row, questions := range byRow {
		for _, q := range questions {
			entries = append(entries, hooks.Entry{Action: kernels.HookCapture, Row: row, Column: int(q.target), Width: 1, Vector: len(entries)})
		}
	}
	picked := r.pass.Temp(kernels.F32, 1, len(entries))
	r.pass.Hook(entries, logProbs, picked)
	values, err := nn.Read[float32](r.pass, picked)
	if err != nil {
		return err
	}
	for i, q := range slices.Concat(byRow...) {
		if math.IsNaN(float64(values[i])) {
			return sampler.ErrNotFinite
		}
		if q.logProb != nil {
			*q.logProb = values[i]
		}
	}
	return nil
}

func (r *Runner) answerTop(logProbs kernels.Tensor, byRow [][]question) error {
	most := 0
	for _, q := range slices.Concat(byRow...) {
		if q.top != nil {
			most = max(most, cap(*q.top))
		}
	}
	if most == 0 {
		return nil
	}
	tokens, values, err := sampler.Top(r.pass, logProbs, most)
	if err != nil {
		return err
	}
	for row, questions := range byRow {
		for _, q := range questions {
			for rank := 0; q.top != nil && rank < cap(*q.top); rank++ {
				*q.top = append(*q.top, Candidate{tokens[row*most+rank], values[row*most+rank]})
			}
		}
	}
	return nil
}

// divergences returns KL(p‖q) over the whole vocabulary, for each pair of final states or of logits. The edits are q's.
func (r *Runner) divergences(site hooks.Site, p, q []hooks.Token, edits []hooks.Edit) ([]float32, error) {
	var values []float32
	var table hooks.Table
	for i := range p {
		values = append(append(values, p[i].Values...), q[i].Values...)
		for _, e := range edits {
			if position := q[i].Position; site != hooks.Logits && e.Site == hooks.Logits && e.First <= position && position < e.End {
				table.Edit(&e, position, 2*i+1, 0)
			}
		}
	}
	r.pass.Begin()
	divergences := make([]float32, 0, len(p))
	var previous []float32
	compare := func(first int, logits kernels.Tensor) error {
		r.pass.Add(&kernels.LogSoftmax{X: logits})
		values, err := nn.Read[float32](r.pass, logits)
		for logProbs := range slices.Chunk(values, logits.Cols) {
			if first++; first%2 == 0 {
				divergences = append(divergences, divergence(previous, logProbs))
			}
			previous = logProbs
		}
		return err
	}
	var err error
	if pairs := r.pass.Floats(values, len(p[0].Values)); site == hooks.Logits {
		err = compare(0, pairs)
	} else {
		err = r.eachLogits(finalStates{pairs, r.pass.Record(&table)}, upTo(2*len(p)), compare)
	}
	return divergences, err
}

func divergence(p, q []float32) float32 {
	sum := 0.0
	for i, logP := range p {
		if probability := math.Exp(float64(logP)); probability > 0 {
			sum += probability * (float64(logP) - float64(q[i]))
		}
	}
	return float32(max(sum, 0))
}

func upTo(count int) []int32 {
	rows := make([]int32, count)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}
