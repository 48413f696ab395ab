// Package mapped maps files that are larger than the memory should grow. A page that has been read stays in a process's
// resident memory, so this package drops all of them whenever enough have been. They come back when they are read again.
package mapped

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"
)

// residentBytes are read between one drop and the next.
const residentBytes = 32 << 20

var (
	mutex    sync.Mutex
	mappings = map[*byte]mmap.MMap{}
	read     atomic.Int64
)

// Map returns a file's content, which is read-only. The file must not be empty.
func Map(file *os.File) ([]byte, error) {
	data, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return nil, err
	}
	mutex.Lock()
	defer mutex.Unlock()
	mappings[&data[0]] = data
	return data, nil
}

// Unmap releases what Map returned.
func Unmap(data []byte) error {
	mutex.Lock()
	defer mutex.Unlock()
	mapping := mappings[&data[0]]
	delete(mappings, &data[0])
	return mapping.Unmap()
}

// Reading says that so many bytes, which may be mapped, are being read.
func Reading(bytes int) {
	if read.Add(int64(bytes)) < residentBytes {
		return
	}
	read.Store(0)
	mutex.Lock()
	defer mutex.Unlock()
	for _, data := range mappings {
		dropPages(data)
	}
}
