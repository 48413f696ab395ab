package sampler

import (
	"errors"
	"math"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
)

// Settings say how to choose. The zero value is greedy.
type Settings struct {
	Temperature float64
	TopK        int     // 0 keeps every token
	TopP        float64 // 0 or 1 keeps every token
}

// A Row asks for one token for each of several samples from one row of logits.
type Row struct {
	Settings
	Uniforms []float32
	Entropy  bool // work out each Choice's Entropy
	// Shortlist, if not 0, asks instead for a Choice for each of so many likeliest tokens, up to kernels.MaxTopK.
	Shortlist int
}

func (r Row) route(vocabulary int) (route, int) {
	if r.Shortlist > 0 {
		return fromTop, r.Shortlist
	}
	return r.Settings.route(vocabulary)
}

// A Choice is a token with its log-probability under the model, and under the distribution sampled from.
type Choice struct {
	Token                    int32
	LogProb, SamplingLogProb float32
	Entropy                  float32 // of the model's own distribution
}

// Uniform is a sample's random number for its nth token: SplitMix64's nth output from a scrambled
// seed. It has no state, so it cannot depend on what else is sampled.
func Uniform(seed uint64, n int) float32 {
	mix := func(z uint64) uint64 {
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		return z ^ z>>31
	}
	return float32(mix(mix(seed)+uint64(n+1)*0x9e3779b97f4a7c15)>>40) / (1 << 24)
}

// ErrNotFinite is returned for logits that hold NaN or +Inf.
var ErrNotFinite = errors.New("the model's logits are not finite: its weights are damaged, or it overflowed f16 (try bf16 or f32)")

// A route is where a row's choice is made.
type route int

const (
	fromTop    route = iota // on the host, from the device's top k
	onDevice                // from the whole vocabulary
	fromSorted              // on the host, from the whole row
)

// route also returns how many tokens top-k keeps.
func (s Settings) route(vocabulary int) (route, int) {
	k := vocabulary
	if s.TopK > 0 {
		k = min(k, s.TopK)
	}
	switch {
	case s.Temperature == 0:
		return fromTop, 1
	case k == vocabulary && !s.truncatesByMass():
		return onDevice, k
	case k <= kernels.MaxTopK:
		return fromTop, k
	}
	return fromSorted, k
}

func (s Settings) truncatesByMass() bool { return s.TopP > 0 && s.TopP < 1 }

// Choose returns, for each row of logits, a Choice for each of its uniforms. It overwrites the logits.
// The choices last until the pass begins again.
func Choose(p *nn.Pass, logits kernels.Tensor, rows []Row) ([][]Choice, error) {
	nn.Record(p, kernels.LogSoftmax{X: logits})
	choices := nn.Lend[[]Choice](p, len(rows))
	for i, row := range rows {
		choices[i] = nn.Lend[Choice](p, len(row.Uniforms))[:0]
	}
	for _, choose := range []func(*nn.Pass, kernels.Tensor, []Row, [][]Choice) error{chooseFromTop, chooseOnDevice, chooseFromSorted, addEntropies} {
		if err := choose(p, logits, rows, choices); err != nil {
			return nil, err
		}
	}
	for _, row := range choices {
		if slices.ContainsFunc(row, func(c Choice) bool { return math.IsNaN(float64(c.LogProb)) }) {
			return nil, ErrNotFinite
		}
	}
	return choices, nil
}

func chooseFromTop(p *nn.Pass, logProbs kernels.Tensor, rows []Row, choices [][]Choice) error {
	most := 0
	for _, row := range rows {
		if route, k := row.route(logProbs.Cols); route == fromTop {
			most = max(most, k)
		}
	}
	if most == 0 {
		return nil
	}
	tokens, values, err := Top(p, logProbs, most)
	if err != nil {
		return err
	}
	for i, row := range rows {
		if route, k := row.route(logProbs.Cols); row.Shortlist > 0 {
			choices[i] = shortlist(tokens[i*most:][:k], values[i*most:][:k])
		} else if route == fromTop {
			choices[i] = row.chooseAmong(choices[i], tokens[i*most:][:k], values[i*most:][:k], 0)
		}
	}
	return nil
}

func chooseOnDevice(p *nn.Pass, logProbs kernels.Tensor, rows []Row, choices [][]Choice) error {
	samples := 0
	for _, row := range rows {
		samples += len(row.Uniforms)
	}
	table := nn.Lend[int32](p, samples*kernels.DrawColumns)[:0]
	for i, row := range rows {
		if route, _ := row.route(logProbs.Cols); route == onDevice {
			for _, uniform := range row.Uniforms {
				table = append(table, int32(i), nn.Bits(float32(min(1/row.Temperature, 1e30))), nn.Bits(uniform))
			}
		}
	}
	draws := len(table) / kernels.DrawColumns
	if draws == 0 {
		return nil
	}
	op := nn.Record(p, kernels.Draw{
		Tokens: p.Temp(kernels.I32, draws, 1), LogProbs: p.Temp(kernels.F32, draws, 2),
		X: logProbs, Table: p.Ints(table, kernels.DrawColumns),
	})
	tokens, values, err := readBoth(p, op.Tokens, op.LogProbs)
	if err != nil {
		return err
	}
	for draw, token := range tokens {
		row := table[draw*kernels.DrawColumns+kernels.DrawRow]
		choices[row] = append(choices[row], Choice{Token: token, LogProb: values[2*draw], SamplingLogProb: values[2*draw+1]})
	}
	return nil
}

func chooseFromSorted(p *nn.Pass, logProbs kernels.Tensor, rows []Row, choices [][]Choice) error {
	var values []float32
	var room lists
	for i, row := range rows {
		route, k := row.route(logProbs.Cols)
		if route != fromSorted {
			continue
		}
		if values == nil {
			values, room = nn.Lend[float32](p, logProbs.Cols), lists{nn.Lend[int32](p, logProbs.Cols), nn.Lend[float32](p, logProbs.Cols)}
		}
		if err := nn.ReadInto(p, values, logProbs.SliceRows(i, 1)); err != nil {
			return err
		}
		if math.IsNaN(float64(values[0])) {
			return ErrNotFinite
		}
		tokens, sorted, rest := row.likeliest(room, values, k)
		choices[i] = row.chooseAmong(choices[i], tokens, sorted, rest)
	}
	return nil
}

func addEntropies(p *nn.Pass, logProbs kernels.Tensor, rows []Row, choices [][]Choice) error {
	if !slices.ContainsFunc(rows, func(row Row) bool { return row.Entropy }) {
		return nil
	}
	op := nn.Record(p, kernels.Entropy{Out: p.Temp(kernels.F32, len(rows), 1), X: logProbs})
	entropies := nn.Lend[float32](p, len(rows))
	err := nn.ReadInto(p, entropies, op.Out)
	for i, entropy := range entropies {
		for sample := range choices[i] {
			choices[i][sample].Entropy = entropy
		}
	}
	return err
}

// Top returns the k likeliest tokens of each row and their values, row after row, in lent memory.
func Top(p *nn.Pass, logProbs kernels.Tensor, k int) ([]int32, []float32, error) {
	op := nn.Record(p, kernels.TopK{Values: p.Temp(kernels.F32, logProbs.Rows, k), Indices: p.Temp(kernels.I32, logProbs.Rows, k), X: logProbs})
	return readBoth(p, op.Indices, op.Values)
}

func readBoth(p *nn.Pass, ints, floats kernels.Tensor) ([]int32, []float32, error) {
	tokens, values := nn.Lend[int32](p, ints.Rows*ints.Cols), nn.Lend[float32](p, floats.Rows*floats.Cols)
	nn.StartRead(p, tokens, ints)
	return tokens, values, nn.ReadInto(p, values, floats)
}
