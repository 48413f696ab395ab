// Package engine turns a spec into a checked graph, runs it, and writes the
// results. It knows variables, locals, outputs and for_each; every other block
// is a step.Schema from package blocks.
//
// The graph is walked twice. The first walk reads datasets and models' configs,
// finishes the cheap steps that follow from them, and outlines the rest, so that
// every expression is checked against real column types. The second computes
// what the first left pending.
package engine
