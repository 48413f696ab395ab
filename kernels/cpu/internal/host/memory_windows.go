package host

import (
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"golang.org/x/sys/windows"
)

// Map returns zeroed pages, which take no room until they are touched.
func Map(size int) ([]byte, error) { return mmap.MapRegion(nil, size, mmap.RDWR, mmap.ANON, 0) }

// Unmap frees what Map returned.
func Unmap(data []byte) error { return (*mmap.MMap)(&data).Unmap() }

// PreferHugePages asks for large pages, where the system has them.
func PreferHugePages([]byte) {}

// AvailableMemory is how many bytes the process can still take.
func AvailableMemory() (int64, error) {
	var status struct { // MEMORYSTATUSEX
		length, load     uint32
		total, available uint64
		_                [5]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	ok, _, err := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx").Call(uintptr(unsafe.Pointer(&status)))
	if ok == 0 {
		return 0, err
	}
	return int64(status.available), nil
}
