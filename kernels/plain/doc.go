// Package plain is the slow, obvious back end that the others are checked against. It sums in
// float64 and rounds each result once, to the type of the tensor that receives it.
//
// It is not part of the public API.
package plain
