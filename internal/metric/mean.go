package metric

import (
	"errors"
	"fmt"
	"math"
)

var errNoRows = errors.New("there are no rows to average")

// Mean returns the mean of values, which must be finite.
func Mean(values []float64) (float64, error) {
	if len(values) == 0 {
		return 0, errNoRows
	}
	for i, v := range values {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return 0, fmt.Errorf("the value of row %d is %v, not a finite number", i+1, v)
		}
	}
	return resampledMean(values, onceEach(len(values))), nil
}

// Accuracy returns the share of rows that are correct.
func Accuracy(correct []bool) (float64, error) { return Mean(indicators(correct)) }

func resampledMean(values []float64, counts []int) float64 {
	sum, drawn := 0.0, 0
	for i, v := range values {
		sum += float64(counts[i]) * v
		drawn += counts[i]
	}
	return sum / float64(drawn)
}

func indicators(flags []bool) []float64 {
	values := make([]float64, len(flags))
	for i, flag := range flags {
		if flag {
			values[i] = 1
		}
	}
	return values
}
