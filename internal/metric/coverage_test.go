package metric

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var tableTrials = flag.Int("coverage", 0, "print the table of docs/guides/statistics.md, from this many trials a cell")

// A draw gives standard normal numbers. The nth of two rows from one source are correlated.
type draw func() float64

func (d draw) uniform() float64       { return math.Erfc(-d()/math.Sqrt2) / 2 }
func (d draw) chance(p float64) bool  { return d.uniform() < p }
func (d draw) flip(p float64) float64 { return indicators([]bool{d.chance(p)})[0] }

// A population adds a random row to a sample.
type population struct {
	name string
	add  func(s *Sample, d draw)
	// widest bounds the mean width at 200 rows, so that coverage cannot come from needless width.
	widest float64
}

func scored(score func(d draw) float64) func(*Sample, draw) {
	return func(s *Sample, d draw) { s.Scores = append(s.Scores, score(d)) }
}

// ranked has normal scores, which are higher by a gap in the true rows.
func ranked(positives, gap float64, coverages ...float64) func(*Sample, draw) {
	return func(s *Sample, d draw) {
		label := d.flip(positives)
		s.Scores, s.Labels, s.Coverages = append(s.Scores, d()+gap*label), append(s.Labels, label == 1), coverages
	}
}

// predicted has predictions that are right 85% of the time.
func predicted(m Macro, positives float64) func(*Sample, draw) {
	return func(s *Sample, d draw) {
		label := d.flip(positives)
		s.Scores, s.Labels, s.Macro = append(s.Scores, math.Abs(label-d.flip(0.15))), append(s.Labels, label == 1), m
	}
}

// refused is as ranked, for the prediction-rejection ratio.
func refused(positives, gap, maxRejection float64) func(*Sample, draw) {
	return func(s *Sample, d draw) {
		loss := d.flip(positives)
		s.Scores, s.Losses, s.MaxRejection = append(s.Scores, d()+gap*loss), append(s.Losses, loss), maxRejection
	}
}

// forecast has uniform probabilities, each of which is the true chance's root. With no bins it is for the Brier score.
func forecast(root float64, bins int) func(*Sample, draw) {
	return func(s *Sample, d draw) {
		p := d.uniform()
		s.Scores, s.Labels, s.Brier, s.Bins = append(s.Scores, p), append(s.Labels, d.chance(math.Pow(p, root))), bins == 0, bins
	}
}

// translation is the BLEU counts of a text of 8 to 28 words, each of which is wrong by chance.
func translation(d draw, difficulty float64) []float64 {
	words := 8 + int(20*d.uniform())
	c, run := BLEUCounts{float64(words), float64(words + 1)}, 0
	for word := range 28 {
		if run++; d.chance(difficulty) {
			run = 0
		}
		for order := 0; order < bleuOrders && order <= word && word < words; order++ {
			if c[2+bleuOrders+order]++; run > order {
				c[2+order]++
			}
		}
	}
	return c[:]
}

var populations = []population{
	{"`mean` of bools, 50% true", scored(func(d draw) float64 { return d.flip(0.5) }), 0.21},
	{"`mean` of bools, 10% true", scored(func(d draw) float64 { return d.flip(0.1) }), 0.13},
	{"`mean` of bools, 1.5% true", scored(func(d draw) float64 { return d.flip(0.015) }), 0.06},
	{"`mean` of token F1s, 85% of them 0", scored(func(d draw) float64 { return d.flip(0.15) * min(1, 1.5*d.uniform()) }), 0.12},
	{"`mean` of normal scores", scored(func(d draw) float64 { return d() }), 0.42},
	{"`mean` of exponential scores", scored(func(d draw) float64 { return -math.Log(d.uniform()) }), 0.42},
	{"`mean` of log-normal scores", scored(func(d draw) float64 { return math.Exp(d()) }), 0.9},
	{"`mean` of bools, `minus` others that differ in 5%", func(s *Sample, d draw) {
		right := d.flip(0.5)
		s.Scores, s.Minus = append(s.Scores, max(right, d.flip(0.1))), append(s.Minus, right)
	}, 0.1},
	{"`mean` of normal scores, `minus` close ones", func(s *Sample, d draw) {
		x := d()
		s.Scores, s.Minus = append(s.Scores, x+0.1*d()), append(s.Minus, x)
	}, 0.05},
	{"`mean` of bools, `times` others", func(s *Sample, d draw) {
		s.Scores, s.Times = append(s.Scores, d.flip(0.3)), append(s.Times, d.flip(0.9))
	}, 0.18},
	{"`auroc` of 0.5", ranked(0.5, 0), 0.25},
	{"`auroc` of 0.76", ranked(0.5, 1), 0.2},
	{"`auroc` of 0.96", ranked(0.5, 2.5), 0.08},
	{"`auroc` of 0.86, 5% true", ranked(0.05, 1.5), 0.4},
	{"`auroc` of 0.76, in 5 folds", func(s *Sample, d draw) {
		ranked(0.5, 1)(s, d)
		s.Folds[0] = append(s.Folds[0], int(5*d.uniform()))
	}, 0.22},
	{"`auroc`, `minus` a close one", func(s *Sample, d draw) {
		ranked(0.5, 1)(s, d)
		s.Minus = append(s.Minus, s.Scores[len(s.Scores)-1]+0.7*d())
	}, 0.14},
	{"`rejection_accuracy` at 0.5", ranked(0.4, 1, 0.5), 0.26},
	{"`rejection_accuracy` at 0.8, 5% true", ranked(0.05, 1, 0.8), 0.08},
	{"`aurac`", ranked(0.4, 1, AURACCoverages()...), 0.22},
	{"`aurac`, 5% true", ranked(0.05, 1, AURACCoverages()...), 0.08},
	{"`prr`", refused(0.4, 1, 1), 0.4},
	{"`prr` of numbers, refusing up to half", func(s *Sample, d draw) {
		loss := d.uniform()
		s.Scores, s.Losses, s.MaxRejection = append(s.Scores, d()+2*loss), append(s.Losses, loss), 0.5
	}, 0.4},
	{"`brier`", forecast(1, 0), 0.08},
	{"`calibration_error` of 0", forecast(1, 20), 0.25},
	{"`calibration_error` of 0.25", forecast(3, 20), 0.3},
	{"`f1`", predicted(F1, 0.5), 0.17},
	{"`f1`, 5% true", predicted(F1, 0.05), 0.54},
	{"`macro_f1`", predicted(MacroF1, 0.5), 0.15},
	{"`macro_f1`, 5% true", predicted(MacroF1, 0.05), 0.3},
	{"`macro_precision`", predicted(MacroPrecision, 0.5), 0.15},
	{"`macro_precision`, 5% true", predicted(MacroPrecision, 0.05), 0.21},
	{"`macro_recall`", predicted(MacroRecall, 0.5), 0.15},
	{"`macro_recall`, 5% true", predicted(MacroRecall, 0.05), 0.35},
	{"`bleu`", func(s *Sample, d draw) {
		s.Scores, s.BLEU = append(s.Scores, translation(d, 0.1+0.6*d.uniform())...), true
	}, 10},
	{"`bleu`, `minus` another", func(s *Sample, d draw) {
		difficulty := 0.1 + 0.6*d.uniform()
		s.Scores, s.Minus, s.BLEU = append(s.Scores, translation(d, difficulty)...), append(s.Minus, translation(d, difficulty+0.05)...), true
	}, 10},
}

// sample draws sources, each of which makes some rows. Those of one source share 80% of each normal number's variance.
func (p population) sample(random *rand.Rand, sources, rowsEach int) (s Sample) {
	var shared []float64
	for source := range sources {
		shared = shared[:0]
		for range rowsEach {
			n := 0
			p.add(&s, func() float64 {
				if n++; n > len(shared) {
					shared = append(shared, random.NormFloat64())
				}
				return math.Sqrt(0.8)*shared[n-1] + math.Sqrt(0.2)*random.NormFloat64()
			})
			s.Clusters = append(s.Clusters, source)
		}
	}
	return s
}

// truth is the statistic of very many rows.
func (p population) truth(rows int) float64 {
	if strings.HasSuffix(p.name, "of 0") { // noise would keep it above 0 with any number of rows
		return 0
	}
	e, _ := p.sample(rand.New(rand.NewPCG(0, 0)), rows, 1).estimator()
	return e.statistic(onceEach(e.clusters), 0).low
}

// A tally is what became of a cell's trials.
type tally struct{ trials, defined, given, covered, width float64 }

func (p population) simulate(truth float64, sources, rowsEach, trials, resamples int) tally {
	random, t := rand.New(rand.NewPCG(uint64(sources), uint64(rowsEach))), tally{trials: float64(trials)}
	for range trials {
		e, undefined := Bootstrap{Resamples: resamples, Seed: random.Uint64()}.Estimate(p.sample(random, sources, rowsEach))
		if undefined != nil {
			continue
		}
		if t.defined++; e.Gap == "" {
			t.given, t.width = t.given+1, t.width+e.High-e.Low
			t.covered += indicators([]bool{e.Low <= truth && truth <= e.High})[0]
		}
	}
	return t
}

// shapes are the numbers of sources, and of rows from each.
var shapes = [][2]int{{10, 1}, {30, 1}, {200, 1}, {10, 5}, {30, 5}}

func TestIntervalsCoverTheTruth(t *testing.T) {
	trials, resamples, truthRows := 120, 200, 50_000
	if *tableTrials > 0 {
		trials, resamples, truthRows = *tableTrials, 1000, 1_000_000
	}
	var table strings.Builder
	var all tally
	for _, p := range populations {
		truth, cells := p.truth(truthRows), []string{p.name}
		for _, shape := range shapes {
			got := p.simulate(truth, shape[0], shape[1], trials, resamples)
			all.given, all.covered = all.given+got.given, all.covered+got.covered
			// A quick run has too few trials to hold each cell to 92%, so there it allows for chance.
			least := 0.92
			if *tableTrials == 0 {
				least -= 2 * math.Sqrt(0.92*0.08/got.given)
			}
			if got.covered < least*got.given || got.given < got.defined || shape[0] == 200 && got.width > p.widest*got.given {
				t.Errorf("%s, %d × %d rows: %+v", p.name, shape[0], shape[1], got)
			}
			cell := fmt.Sprintf("%.1f", 100*got.covered/got.given)
			if got.given < 0.995*got.trials {
				cell += fmt.Sprintf(" (%.0f)", 100*got.given/got.trials)
			}
			if cells = append(cells, cell); shape[0] == 200 {
				cells = slices.Insert(cells, 1, fmt.Sprintf("%.3g", got.width/got.given))
			}
		}
		fmt.Fprintf(&table, "| %s | %s | %s |\n", cells[0], strings.Join(cells[2:], " | "), cells[1])
	}
	if all.covered < 0.95*all.given {
		t.Errorf("in all, %v of %v intervals cover the truth", all.covered, all.given)
	}
	t.Log("\n" + table.String())
}
