package driver

import "errors"

var (
	errClosed          = errors.New("the device is closed")
	errForeignFunction = errors.New("the kernel was not compiled for this device")
)

// Driver is one GPU. Calls may come from any goroutine, and take effect on the device in the order they were made.
type Driver interface {
	// Properties describes the device, with its free memory as of now.
	Properties() Properties

	// Alloc returns the address of uninitialised device memory, aligned to 256 bytes. bytes must be positive.
	Alloc(bytes int) (uint64, error)
	// Free waits for earlier launches, then releases what Alloc returned.
	Free(address uint64) error
	// Zero clears device memory.
	Zero(address uint64, bytes int) error
	// Upload copies src to the device. src may be reused as soon as it returns.
	Upload(address uint64, src []byte) error
	// Download waits for earlier launches, then fills dst from the device.
	Download(dst []byte, address uint64) error

	// Compile compiles PTX text and returns its kernel named entry. An error includes the compiler's log.
	Compile(ptx, entry string) (Function, error)
	// Launch queues a kernel with sharedBytes of dynamic shared memory per block. Each parameter takes one of args;
	// a narrower one takes the low bits. A fault in the kernel may only be reported by a later call.
	Launch(f Function, grid, block [3]int, sharedBytes int, args []uint64) error
	// Synchronize waits for every launch so far.
	Synchronize() error

	// Close releases the device, with all its memory and kernels.
	Close() error
}

// Function is a compiled kernel. It can be launched only by the Driver that compiled it.
type Function interface {
	// Entry returns the kernel's name.
	Entry() string
}

// Properties describes a device.
type Properties struct {
	Name              string
	ComputeCapability int // as in sm_80: ten times the major version, plus the minor
	Multiprocessors   int
	FreeMemory        int // bytes
	MaxSharedBytes    int // the most shared memory that one block can ask for
	Simulated         bool
}
