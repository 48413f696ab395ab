//go:build !unix

package pickle

// dropPages leaves it to the system, which trims clean pages when memory is short.
func dropPages([]byte) {}
