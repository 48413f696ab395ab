// Package conformance checks a back end against the plain one.
//
// Each [Case] builds the same seeded inputs on both devices, runs the same ops, and compares
// every buffer: outputs within a tolerance, and inputs and the guard values around outputs bit
// for bit. It is not a test package, because devices run its [Tiny] cases when they open.
//
// It is not part of the public API.
package conformance
