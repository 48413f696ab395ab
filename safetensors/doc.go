// Package safetensors reads and writes the safetensors format: a JSON header that names tensors, followed by their
// little-endian, row-major bytes.
//
// Files are memory-mapped, so opening one costs only its header, and a tensor takes memory only once it is read.
// The package knows nothing of models.
package safetensors
