package metric

import "fmt"

// A Macro is a measure of predictions. All but F1 are averaged over the classes that occur or are predicted.
type Macro string

// The macro averages. As in scikit-learn, a ratio of 0 to 0 counts as 0.
const (
	MacroPrecision Macro = "macro_precision"
	MacroRecall    Macro = "macro_recall"
	MacroF1        Macro = "macro_f1"
	F1             Macro = "f1" // of the true class alone
)

func (m Macro) statistic(predictions []float64, labels []bool) (statistic, error) {
	if len(predictions) == 0 {
		return nil, errNoRows
	}
	for _, p := range predictions {
		if p != 0 && p != 1 {
			return nil, fmt.Errorf("a score is %v, and %s needs predictions: true or false", p, m)
		}
	}
	truths := indicators(labels)
	return func(counts []int) (float64, bool) {
		var right, predicted, actual [2]int
		for row, count := range counts {
			p, t := int(predictions[row]), int(truths[row])
			if predicted[p], actual[t] = predicted[p]+count, actual[t]+count; p == t {
				right[t] += count
			}
		}
		if m == F1 {
			return m.of(right[1], predicted[1], actual[1]), true
		}
		sum, classes := 0.0, 0.0
		for class := range right {
			if predicted[class]+actual[class] > 0 {
				sum, classes = sum+m.of(right[class], predicted[class], actual[class]), classes+1
			}
		}
		return sum / classes, true
	}, nil
}

func (m Macro) of(right, predicted, actual int) float64 {
	switch {
	case right == 0:
		return 0
	case m == MacroPrecision:
		return float64(right) / float64(predicted)
	case m == MacroRecall:
		return float64(right) / float64(actual)
	}
	return 2 * float64(right) / float64(predicted+actual)
}
