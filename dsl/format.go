package dsl

import "lmx/dsl/internal/graph"

// Format returns the spec or variable file at path as it is, and in the standard layout.
func Format(path string) (original, formatted []byte, err error) { return graph.Format(path) }
