// Package engine checks, plans and runs a spec's graph, and writes the results.
//
// The graph is walked twice. The first walk reads datasets and models' configs,
// finishes the cheap steps that follow from them, and outlines the rest, so that
// every expression is checked against real column types. The second computes
// what the first left pending.
package engine
