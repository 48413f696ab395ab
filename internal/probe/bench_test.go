package probe

import (
	"strconv"
	"testing"
)

// BenchmarkPapers fits every fold of one layer or head, at the sizes and with the splits of the papers.
func BenchmarkPapers(b *testing.B) {
	for _, c := range []struct {
		name        string
		rows, width int
		split       func(groups []string) (*Split, error)
		validations int
	}{
		{"head", 6000, 128, func(groups []string) (*Split, error) { return NewHoldout(groups, 2, 0.2, 1) }, 1},
		{"layer", 2000, 4096, func(groups []string) (*Split, error) { return NewSplit(groups, 5, 3, 1) }, 3},
		{"small-layer", 300, 576, func(groups []string) (*Split, error) { return NewSplit(groups, 5, 3, 1) }, 3},
	} {
		b.Run(c.name, func(b *testing.B) {
			rows, labels := residualStates(4, c.rows, c.width, 10)
			groups := make([]string, c.rows)
			for i := range groups {
				groups[i] = strconv.Itoa(i)
			}
			split, err := c.split(groups)
			for b.Loop() && err == nil {
				features, _ := NewFeatures(rows)
				fit := func(assignment []int, fold int) {
					if train, _ := Partition(assignment, fold); err == nil {
						_, err = features.Fit(train, labels, Options{})
					}
				}
				for fold, inner := range split.Inner {
					fit(split.Outer, fold)
					for validation := range c.validations {
						fit(inner, validation)
					}
				}
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
