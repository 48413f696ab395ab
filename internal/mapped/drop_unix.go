//go:build unix

package mapped

import "golang.org/x/sys/unix"

func dropPages(data []byte) { _ = unix.Madvise(data, unix.MADV_DONTNEED) } // it is only advice
