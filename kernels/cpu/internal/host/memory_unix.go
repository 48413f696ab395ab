//go:build unix

package host

import "golang.org/x/sys/unix"

// Map returns zeroed pages, which take no room until they are touched.
func Map(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

// Unmap frees what Map returned.
func Unmap(data []byte) error { return unix.Munmap(data) }
