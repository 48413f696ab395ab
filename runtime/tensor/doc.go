// Package tensor is arithmetic on arrays whose axes have names.
//
// A [Tensor] is a node of a graph, and building one computes nothing. Operations line axes up by name. A mistake,
// such as two axes of one name and different lengths, stays in the result and all that is made of it: see [Tensor.Err].
//
// One graph runs in several places. [Tensor.Values] computes it on the CPU. If it has an [Input], [Bind] makes a
// [Formula] of it, which a [Machine] runs for many tokens at once inside a model's pass, forward or back. A token's
// bits do not depend on which others run beside it, and on the CPU they are those that Values gives.
package tensor
