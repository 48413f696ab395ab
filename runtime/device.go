package runtime

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"lmx/kernels"
	"lmx/kernels/cpu"
	"lmx/kernels/cuda"
	"lmx/kernels/cuda/driver"
)

// DeviceOptions choose a device. The zero value picks the best one with its defaults.
type DeviceOptions struct {
	// Name is "auto", "cpu", "cuda", "cuda:N", or "sim" for the PTX simulator.
	Name string
	// DType is "f32", "bf16" or "f16". A GPU computes in it, by default in bf16. The CPU always
	// computes in f32, and rounds weights to a 16-bit DType; by default it keeps them as stored.
	DType string
	// Threads is how many CPU cores to use; 0 means all.
	Threads int
	// BatchTokens is the most tokens in one forward pass. It changes speed and memory, not results.
	BatchTokens int
}

// Default batches: enough rows to keep the arithmetic busy, and on the CPU few enough to stay in its caches.
const (
	cpuBatchTokens = 256
	gpuBatchTokens = 4096
	maxBatchTokens = 1 << 20
	maxThreads     = 1 << 12
)

var dtypes = map[string]kernels.DType{"": 0, "f32": kernels.F32, "bf16": kernels.BF16, "f16": kernels.F16}

// Validate reports a misspelt or impossible option, without opening anything.
func (o DeviceOptions) Validate() error {
	if _, isGPU := o.gpu(); !isGPU && o.Name != "" && o.Name != "auto" && o.Name != "cpu" && o.Name != "sim" {
		return fmt.Errorf("unknown device %q; use auto, cpu, cuda, cuda:N or sim", o.Name)
	}
	if _, ok := dtypes[o.DType]; !ok {
		return fmt.Errorf("unknown dtype %q; use f32, bf16 or f16", o.DType)
	}
	if o.Threads < 0 || o.Threads > maxThreads {
		return fmt.Errorf("cannot run on %d threads; use 1 to %d, or 0 for all cores", o.Threads, maxThreads)
	}
	if o.BatchTokens < 0 || o.BatchTokens > maxBatchTokens {
		return fmt.Errorf("cannot batch %d tokens; use 1 to %d, or 0 for the default", o.BatchTokens, maxBatchTokens)
	}
	return nil
}

func (o DeviceOptions) gpu() (ordinal int, ok bool) {
	if o.Name == "cuda" {
		return 0, true
	}
	digits, ok := strings.CutPrefix(o.Name, "cuda:")
	number, err := strconv.ParseUint(digits, 10, 16)
	return int(number), ok && err == nil
}

// A Device is an open CPU or GPU. It and its models are for one goroutine at a time.
type Device struct {
	backend     kernels.Device
	info        kernels.Info
	reason      string
	weightType  kernels.DType // 0 keeps weights as stored
	batchTokens int
	weightBytes int64 // of the models now loaded
	tokens      int64
}

// OpenDevice opens a device and checks its kernels against the plain ones.
func OpenDevice(options DeviceOptions) (*Device, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	if ordinal, ok := options.gpu(); ok {
		return openGPU(ordinal, options)
	}
	switch options.Name {
	case "cpu":
		return openCPU(options)
	case "sim":
		return openDriver(driver.Simulated(), options, cpuBatchTokens)
	}

	device, gpuErr := openGPU(0, options)
	if gpuErr == nil {
		device.reason = "it is the first GPU, and passed its self-test"
		return device, nil
	}
	device, err := openCPU(options)
	if err == nil {
		device.reason = gpuErr.Error()
	}
	return device, err
}

func openCPU(options DeviceOptions) (*Device, error) {
	weightType := dtypes[options.DType]
	if weightType == kernels.F32 {
		weightType = 0 // widening would change nothing
	}
	backend, err := cpu.Open(cpu.Options{Threads: options.Threads, Weights: weightType})
	if err != nil {
		return nil, err
	}
	return &Device{backend: backend, info: backend.Info(), weightType: weightType, batchTokens: cmp.Or(options.BatchTokens, cpuBatchTokens)}, nil
}

func openGPU(ordinal int, options DeviceOptions) (*Device, error) {
	gpu, err := driver.Open(ordinal)
	if err != nil {
		return nil, err
	}
	return openDriver(gpu, options, gpuBatchTokens)
}

func openDriver(gpu driver.Driver, options DeviceOptions, batchTokens int) (*Device, error) {
	backend, err := cuda.Open(gpu, dtypes[options.DType])
	if err != nil {
		return nil, err
	}
	info := backend.Info()
	return &Device{backend: backend, info: info, weightType: info.Compute, batchTokens: cmp.Or(options.BatchTokens, batchTokens)}, nil
}

// Name describes the device for people.
func (d *Device) Name() string { return d.info.Name }

// Reason says why "auto" chose this device. It is empty if the device was named.
func (d *Device) Reason() string { return d.reason }

// Numerics differs between any two devices that may give different bits.
func (d *Device) Numerics() string { return d.info.Numerics }

// Warnings name the kernels that failed the self-test and were replaced by simpler ones.
func (d *Device) Warnings() []string { return d.info.Warnings }

// Stats count a device's work since it was opened.
type Stats struct {
	TokensComputed int64 // tokens that went through a model; those found in the KV cache do not count
	KernelLaunches int64 // 0 on the CPU
}

// Stats returns the counts so far.
func (d *Device) Stats() Stats { return Stats{d.tokens, d.backend.Launches()} }

// Close releases the device. Close its models first.
func (d *Device) Close() error { return d.backend.Close() }
