//go:build !unix

package safetensors

// dropPages leaves it to the system, which trims clean pages when memory is short.
func dropPages([]byte) {}
