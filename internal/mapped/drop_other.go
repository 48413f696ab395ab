//go:build !unix

package mapped

// dropPages leaves it to the system, which takes a file's pages back when it needs them.
func dropPages([]byte) {}
