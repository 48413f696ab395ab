// Package kernels defines what a back end must compute: tensors in device memory and a short
// list of ops on them. It knows no model.
//
// Go has no place that both runtime and verify can import and others cannot, so this package and
// those beneath it are visible. They are not part of the public API and may change in any release.
//
// # Types
//
// In the ops' comments, T is the device's compute type, [Info.Compute]: always F32 on the CPU;
// BF16, F16 or F32 on a GPU. "F32|T" takes either. All arithmetic inside an op is at least f32.
//
// # Same bits
//
// What an op writes for one token depends only on that token's inputs: not on its row number,
// its neighbours, the number of rows or the number of threads. The exceptions are in training: a sum
// over rows, which has one order for any number of threads, and a dropout mask.
package kernels
