package sampler

import (
	"math"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
)

// A route is how a row's choice is made.
type route int

const (
	fromTop       route = iota // on the host, from the device's top k
	fromWhole                  // on the device, from the whole vocabulary
	fromTruncated              // on the device, under top-p or a top-k beyond kernels.MaxTopK
)

// route also returns how many tokens top-k keeps.
func (r Row) route(vocabulary int) (route, int) {
	k := r.Kept(vocabulary)
	switch {
	case r.Shortlist > 0:
		return fromTop, r.Shortlist
	case r.Temperature == 0:
		return fromTop, 1
	case k == vocabulary && !r.CutsByMass():
		return fromWhole, k
	case k <= kernels.MaxTopK:
		return fromTop, k
	}
	return fromTruncated, k
}

// Pending is choices that the device is still making.
type Pending struct {
	rows                  []Row
	vocabulary            int
	top, whole, truncated picks
	entropies             []float32
}

// picks are an op's tokens and their values, on the device and then on the host.
type picks struct {
	deviceTokens, deviceValues kernels.Tensor
	tokens                     []int32
	values                     []float32
}

func newPicks(p *nn.Pass, rows, tokens, values int) picks {
	return picks{
		p.Temp(kernels.I32, rows, tokens), p.Temp(kernels.F32, rows, values),
		nn.HostSlice[int32](p, rows*tokens), nn.HostSlice[float32](p, rows*values),
	}
}

func (k *picks) startRead(p *nn.Pass) {
	nn.StartRead(p, k.tokens, k.deviceTokens)
	nn.StartRead(p, k.values, k.deviceValues)
}

// takeDraws appends the next count draws.
func (k *picks) takeDraws(choices []Choice, count int) []Choice {
	for range count {
		choices = append(choices, Choice{Token: k.tokens[0], LogProb: k.values[0], SamplingLogProb: k.values[1]})
		k.tokens, k.values = k.tokens[1:], k.values[2:]
	}
	return choices
}

// Start runs the pass, with the ops that choose from each row of logits, and does not wait. It overwrites the logits.
func Start(p *nn.Pass, logits kernels.Tensor, rows []Row) Pending {
	nn.Record(p, kernels.LogSoftmax{X: logits})
	most, whole, truncated := tabulate(p, rows, logits.Cols)
	c := Pending{rows: rows, vocabulary: logits.Cols}
	if most > 0 {
		c.top = recordTop(p, logits, most)
	}
	if len(whole) > 0 {
		table := p.Ints(whole, kernels.DrawColumns)
		c.whole = newPicks(p, table.Rows, 1, 2)
		nn.Record(p, kernels.Draw{Tokens: c.whole.deviceTokens, LogProbs: c.whole.deviceValues, X: logits, Table: table})
	}
	if len(truncated) > 0 {
		table := p.Ints(truncated, kernels.TruncatedColumns)
		c.truncated = newPicks(p, table.Rows, 1, 2)
		nn.Record(p, kernels.DrawTruncated{Tokens: c.truncated.deviceTokens, LogProbs: c.truncated.deviceValues, X: logits, Table: table})
	}
	// A read runs what has been recorded, so the reads follow the last op.
	if slices.ContainsFunc(rows, func(row Row) bool { return row.Entropy }) {
		op := nn.Record(p, kernels.Entropy{Out: p.Temp(kernels.F32, len(rows), 1), X: logits})
		c.entropies = nn.HostSlice[float32](p, len(rows))
		nn.StartRead(p, c.entropies, op.Out)
	}
	c.top.startRead(p)
	c.whole.startRead(p)
	c.truncated.startRead(p)
	return c
}

// tabulate returns the most tokens that a row needs from the top, and the tables of the two ops that draw.
func tabulate(p *nn.Pass, rows []Row, vocabulary int) (most int, whole, truncated []int32) {
	samples := 0
	for _, row := range rows {
		samples += len(row.Uniforms)
	}
	whole, truncated = nn.HostSlice[int32](p, samples*kernels.DrawColumns)[:0], nn.HostSlice[int32](p, samples*kernels.TruncatedColumns)[:0]
	for i, row := range rows {
		switch route, k := row.route(vocabulary); route {
		case fromTop:
			most = max(most, k)
		case fromWhole:
			for _, uniform := range row.Uniforms {
				whole = append(whole, int32(i), nn.Bits(float32(min(1/row.Temperature, 1e30))), nn.Bits(uniform))
			}
		case fromTruncated:
			for _, uniform := range row.Uniforms {
				truncated = kernels.TruncatedDraw{Row: i, Uniform: uniform, Sampling: row.Settings}.Append(truncated)
			}
		}
	}
	return most, whole, truncated
}

// Finish waits for the device, and appends for each row a Choice for each of its uniforms. They last until the pass begins again.
func (c Pending) Finish(p *nn.Pass, to [][]Choice) ([][]Choice, error) {
	if err := p.Wait(); err != nil {
		return to, err
	}
	for i, row := range c.rows {
		choices := nn.HostSlice[Choice](p, max(len(row.Uniforms), row.Shortlist))[:0]
		switch route, k := row.route(c.vocabulary); route {
		case fromTop:
			first := i * c.top.deviceTokens.Cols
			choices = row.fromLikeliest(choices, c.top.tokens[first:][:k], c.top.values[first:][:k])
		case fromWhole:
			choices = c.whole.takeDraws(choices, len(row.Uniforms))
		case fromTruncated:
			choices = c.truncated.takeDraws(choices, len(row.Uniforms))
		}
		for j := range choices {
			if math.IsNaN(float64(choices[j].LogProb)) {
				return to, ErrNotFinite
			}
			if c.entropies != nil {
				choices[j].Entropy = c.entropies[i]
			}
		}
		to = append(to, choices)
	}
	return to, nil
}

// fromLikeliest appends a row's shortlist or its draws, given tokens sorted from the likeliest.
func (r Row) fromLikeliest(choices []Choice, tokens []int32, logProbs []float32) []Choice {
	if r.Shortlist > 0 {
		for i, token := range tokens {
			choices = append(choices, Choice{Token: token, LogProb: logProbs[i]})
		}
		return choices
	}
	kept, total := r.Nucleus(logProbs, 0)
	for _, uniform := range r.Uniforms {
		place, logProb := r.Pick(kept, total, uniform)
		choices = append(choices, Choice{Token: tokens[place], LogProb: logProbs[place], SamplingLogProb: logProb})
	}
	return choices
}

func recordTop(p *nn.Pass, logProbs kernels.Tensor, k int) picks {
	top := newPicks(p, logProbs.Rows, k, k)
	nn.Record(p, kernels.TopK{Values: top.deviceValues, Indices: top.deviceTokens, X: logProbs})
	return top
}

// Top returns the k likeliest tokens of each row and their values, row after row, in lent memory.
func Top(p *nn.Pass, logProbs kernels.Tensor, k int) ([]int32, []float32, error) {
	top := recordTop(p, logProbs, k)
	top.startRead(p)
	return top.tokens, top.values, p.Wait()
}
