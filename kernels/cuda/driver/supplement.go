//go:build cuda && cgo && linux

package driver

// What mumax's cu lacks. Like cu, these functions panic with a cu.Result, which guard turns into an error.

/*
#cgo LDFLAGS: -ldl
#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

static const char *loadLibrary(void) {
	return dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL) ? NULL : dlerror();
}

// Handles cross as integers, which is how cu holds them.

static CUresult retainContext(uintptr_t *context, CUdevice device) {
	return cuDevicePrimaryCtxRetain((CUcontext *)context, device);
}

static CUresult loadModule(uintptr_t *module, const char *ptx, char *log, size_t logBytes) {
	CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
	void *values[] = {log, (void *)logBytes};
	return cuModuleLoadDataEx((CUmodule *)module, ptx, 2, options, values);
}

static CUresult unloadModule(uintptr_t module) { return cuModuleUnload((CUmodule)module); }

static CUresult setSharedLimit(uintptr_t function, int bytes) {
	return cuFuncSetAttribute((CUfunction)function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"github.com/mumax/3/cuda/cu"
)

const (
	deviceMaxSharedBytes cu.DeviceAttribute   = C.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
	functionSharedLimit  cu.FunctionAttribute = C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES

	jitLogBytes = 16 << 10
)

var remedies = map[cu.Result]string{
	C.CUDA_ERROR_NO_DEVICE:               "check nvidia-smi and CUDA_VISIBLE_DEVICES",
	C.CUDA_ERROR_STUB_LIBRARY:            "take the toolkit's stubs folder out of LD_LIBRARY_PATH",
	C.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:  "reboot, so that the kernel module matches the installed driver",
	C.CUDA_ERROR_UNSUPPORTED_PTX_VERSION: "update the NVIDIA driver",
	C.CUDA_ERROR_JIT_COMPILER_NOT_FOUND:  "install the driver's libnvidia-ptxjitcompiler",
}

// loadLibrary must succeed before any other call into CUDA, which would otherwise end the process.
func loadLibrary() error {
	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	if reason := C.loadLibrary(); reason != nil {
		return errors.New(C.GoString(reason))
	}
	return nil
}

// describe puts a result in the driver's own words, since cu knows only the older codes.
func describe(result cu.Result) error {
	var name, meaning *C.char
	if C.cuGetErrorName(C.CUresult(result), &name) != C.CUDA_SUCCESS ||
		C.cuGetErrorString(C.CUresult(result), &meaning) != C.CUDA_SUCCESS {
		return withRemedy(fmt.Errorf("CUDA error %d", int(result)), result)
	}
	return withRemedy(fmt.Errorf("%s (%s)", C.GoString(meaning), C.GoString(name)), result)
}

func withRemedy(err error, result cu.Result) error {
	if remedy, ok := remedies[result]; ok {
		return fmt.Errorf("%w: %s", err, remedy)
	}
	return err
}

func must(result C.CUresult) {
	if result != C.CUDA_SUCCESS {
		panic(cu.Result(result))
	}
}

func retainPrimaryContext(device cu.Device) cu.Context {
	var context C.uintptr_t
	must(C.retainContext(&context, C.CUdevice(device)))
	return cu.Context(context)
}

func releasePrimaryContext(device cu.Device) { must(C.cuDevicePrimaryCtxRelease(C.CUdevice(device))) }

// loadModule compiles PTX, leaving the compiler's complaints in log.
func loadModule(ptx string, log *string) cu.Module {
	text, buffer := C.CString(ptx), (*C.char)(C.calloc(jitLogBytes+1, 1))
	defer C.free(unsafe.Pointer(text))
	defer C.free(unsafe.Pointer(buffer))
	var module C.uintptr_t
	result := C.loadModule(&module, text, buffer, jitLogBytes)
	*log = strings.TrimSpace(C.GoString(buffer))
	must(result)
	return cu.Module(module)
}

func unloadModule(module cu.Module) { must(C.unloadModule(C.uintptr_t(module))) }

func setSharedLimit(function cu.Function, bytes int) {
	must(C.setSharedLimit(C.uintptr_t(function), C.int(bytes)))
}
