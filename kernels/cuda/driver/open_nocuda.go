//go:build !cuda || !cgo || !linux

package driver

import "errors"

// Open fails, because this build has no CUDA.
func Open(int) (Driver, error) {
	return nil, errors.New("this build of lmx has no CUDA support: on Linux, install a C compiler and CUDA's headers " +
		"(cuda.h), then build it with `make`")
}
