//go:build unix

package pickle

import "golang.org/x/sys/unix"

// dropPages is only advice: if it fails, the pages stay until the system needs them.
func dropPages(pages []byte) { _ = unix.Madvise(pages, unix.MADV_DONTNEED) }
