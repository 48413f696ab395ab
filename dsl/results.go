package dsl

import "lmx/dsl/internal/engine"

// TablePath returns the Parquet file that holds a step's table, in a folder of
// results. The step is named as in a spec, such as "probe.sep.best", or without
// its modules and type if that is not ambiguous.
func TablePath(dir, step string) (string, error) { return engine.FindTable(dir, step) }

// A Difference is something that two runs do not share, such as "var.limit" or
// "output.accuracy", with each one's value as text. A run that lacks it has "".
type Difference struct{ Name, A, B string }

// Diff compares two folders of results: their settings, then outputs, then tables.
func Diff(dirA, dirB string) (differences []Difference, err error) {
	found, err := engine.Diff(dirA, dirB)
	for _, d := range found {
		differences = append(differences, Difference(d))
	}
	return differences, err
}
