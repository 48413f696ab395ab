package driver

import (
	"fmt"
	"sync"

	"lmx/verify/ptxsim"
)

// simulatedProperties are those of a small sm_80. Its memory is the host's, and is taken only as it is allocated.
var simulatedProperties = Properties{
	Name:              "PTX simulator",
	ComputeCapability: 80,
	Multiprocessors:   4,
	FreeMemory:        2<<30 - 1,
	MaxSharedBytes:    163 << 10,
	Simulated:         true,
}

// Simulated returns a new device that interprets PTX on the CPU. Its launches finish before they return.
func Simulated() Driver {
	return &simulator{gpu: ptxsim.New(), sizes: map[uint64]int{}, free: simulatedProperties.FreeMemory}
}

type simulator struct {
	mutex sync.Mutex
	gpu   *ptxsim.GPU // nil once closed
	sizes map[uint64]int
	free  int
}

type simulatedKernel struct {
	owner  *simulator
	entry  string
	kernel *ptxsim.Kernel
}

func (k *simulatedKernel) Entry() string { return k.entry }

func (s *simulator) do(call func() error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.gpu == nil {
		return errClosed
	}
	return call()
}

func (s *simulator) Properties() Properties {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	p := simulatedProperties
	p.FreeMemory = s.free
	return p
}

func (s *simulator) Alloc(bytes int) (address uint64, err error) {
	err = s.do(func() error {
		if bytes > s.free {
			return fmt.Errorf("allocating %d bytes on the simulator, with %d free: it is for tiny models", bytes, s.free)
		}
		if address, err = s.gpu.Alloc(bytes); err == nil {
			s.sizes[address] = bytes
			s.free -= bytes
		}
		return err
	})
	return address, err
}

func (s *simulator) Free(address uint64) error {
	return s.do(func() error {
		s.free += s.sizes[address]
		delete(s.sizes, address)
		return s.gpu.Free(address)
	})
}

func (s *simulator) Zero(address uint64, bytes int) error {
	return s.do(func() error { return s.gpu.Zero(address, bytes) })
}

func (s *simulator) Upload(address uint64, src []byte) error {
	return s.do(func() error { return s.gpu.Upload(address, src) })
}

func (s *simulator) Download(dst []byte, address uint64) error {
	return s.do(func() error { return s.gpu.Download(dst, address) })
}

func (s *simulator) Compile(ptx, entry string) (Function, error) {
	kernel, err := ptxsim.Compile(ptx, entry)
	if err != nil {
		return nil, fmt.Errorf("compiling %s: %w", entry, err)
	}
	return &simulatedKernel{s, entry, kernel}, nil
}

func (s *simulator) Launch(f Function, grid, block [3]int, sharedBytes int, args []uint64) error {
	k, ok := f.(*simulatedKernel)
	if !ok || k.owner != s {
		return errForeignFunction
	}
	return s.do(func() error { return s.gpu.Launch(k.kernel, grid, block, sharedBytes, args) })
}

func (s *simulator) Synchronize() error { return s.do(func() error { return nil }) }

func (s *simulator) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.gpu, s.sizes, s.free = nil, nil, 0
	return nil
}
