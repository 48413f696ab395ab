//go:build unix

package cpu

import "golang.org/x/sys/unix"

// mapMemory returns zeroed pages, which take no room until they are touched.
func mapMemory(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func unmapMemory(data []byte) error { return unix.Munmap(data) }
