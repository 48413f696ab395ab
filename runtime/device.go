package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"lmx/kernels"
	"lmx/kernels/cpu"
	"lmx/kernels/cuda"
	"lmx/kernels/cuda/driver"
	"lmx/runtime/internal/memory"
)

// DeviceOptions choose a device. The zero value picks the best one with its defaults.
type DeviceOptions struct {
	// Name is "auto", "cpu", "cuda", "cuda:N", or "sim" for the PTX simulator.
	// A list, as in "cuda:0,1", splits a decoder's layers among those cards.
	Name string
	// DType is "f32", "bf16" or "f16". A GPU computes in it, by default in bf16. The CPU always
	// computes in f32, and rounds weights to a 16-bit DType; by default it keeps them as stored.
	DType string
	// Weights and Activations are the Precision of the models that have none of their own.
	Weights, Activations string
	// Threads is how many CPU cores to use; 0 means all.
	Threads int
	// BatchTokens is the most tokens in one forward pass. It changes speed and memory, not results.
	BatchTokens int
}

const (
	// Default batches: enough rows to keep the arithmetic busy, and on the CPU few enough to stay in its caches.
	cpuBatchTokens = 256
	gpuBatchTokens = 4096
	// An encoder takes whole texts, which would leave more of a small batch empty.
	cpuEncoderBatchTokens = 1024

	maxBatchTokens = 1 << 20
	maxThreads     = 1 << 12
)

var dtypes = map[string]kernels.DType{"": 0, "f32": kernels.F32, "bf16": kernels.BF16, "f16": kernels.F16}

// Validate reports a misspelt or impossible option, without opening anything.
func (o DeviceOptions) Validate() error {
	if _, _, isGPU := o.gpus(); !isGPU && o.Name != "" && o.Name != "auto" && o.Name != "cpu" {
		return fmt.Errorf("unknown device %q; use auto, cpu, cuda, cuda:N, different cards as in cuda:0,1, or sim", o.Name)
	}
	if err := o.Precision().Validate(); err != nil {
		return err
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
	if o.Name == "cpu" {
		return nil
	}
	_, err := cuda.SwitchedOff()
	return err
}

// Precision returns the Weights and Activations.
func (o DeviceOptions) Precision() Precision { return Precision{o.Weights, o.Activations} }

// fakeGPUs make a card from its number. The null driver is for tests, and its number is the card's size in gigabytes.
var fakeGPUs = map[string]func(number int) driver.Driver{
	"sim":  func(int) driver.Driver { return driver.Simulated() },
	"null": func(gigabytes int) driver.Driver { return driver.Null(cmp.Or(gigabytes, 80)) },
}

// gpus lists the cards that the name asks for.
func (o DeviceOptions) gpus() (kind string, numbers []int, ok bool) {
	kind, list, numbered := strings.Cut(o.Name, ":")
	if !numbered {
		list = "0"
	}
	for digits := range strings.SplitSeq(list, ",") {
		number, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 8)
		if err != nil || kind != "null" && slices.Contains(numbers, int(number)) {
			return "", nil, false
		}
		numbers = append(numbers, int(number))
	}
	return kind, numbers, kind == "cuda" || fakeGPUs[kind] != nil
}

// A Device is an open CPU or GPU. It and its models are for one goroutine at a time.
type Device struct {
	backend            kernels.Device
	dry                *rehearsal // nil unless it is the backend
	info               kernels.Info
	reason             string
	isCPU              bool
	weightType         kernels.DType // 0 keeps weights as stored
	precision          Precision
	batchTokens        int
	encoderBatchTokens int
	budget             *memory.Budget
	workspace          int64 // reserved for what the kernels of training keep
	tokens             int64
}

// OpenDevice opens a device and checks its kernels against the plain ones.
func OpenDevice(options DeviceOptions) (*Device, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	if kind, numbers, ok := options.gpus(); ok {
		return openGPUs(kind, numbers, options)
	}
	if options.Name == "cpu" {
		return openCPU(options)
	}

	device, gpuErr := openGPUs("cuda", []int{0}, options)
	if gpuErr == nil {
		device.reason = "it is the first GPU, and passed its self-test"
		return device, nil
	}
	device, err := openCPU(options)
	if err == nil && hasNVIDIACard() {
		device.reason = gpuErr.Error()
	}
	return device, err
}

// cardFiles exist where NVIDIA's driver has found a card: on Linux, under WSL, and on Windows.
var cardFiles = []string{"/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1", `C:\Windows\System32\nvcuda.dll`}

// hasNVIDIACard needs no driver library, since the lack of one is what a card's owner must be told of.
func hasNVIDIACard() bool {
	return slices.ContainsFunc(cardFiles, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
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
	return (&Device{backend: backend, isCPU: true, weightType: weightType}).start(options, cpuBatchTokens, 0)
}

func openGPUs(kind string, numbers []int, options DeviceOptions) (*Device, error) {
	if kind == "cuda" {
		backend, err := cuda.OpenCards(numbers, dtypes[options.DType])
		if err != nil {
			return nil, err
		}
		return newGPUDevice(backend, options, gpuBatchTokens)
	}
	var gpus []driver.Driver
	for _, number := range numbers {
		gpus = append(gpus, fakeGPUs[kind](number))
	}
	return openDrivers(gpus, options)
}

func openDrivers(gpus []driver.Driver, options DeviceOptions) (*Device, error) {
	batchTokens := gpuBatchTokens
	if gpus[0].Properties().Simulated {
		batchTokens = cpuBatchTokens
	}
	backend, err := cuda.OpenSeveral(gpus, dtypes[options.DType])
	if err != nil {
		return nil, err
	}
	return newGPUDevice(backend, options, batchTokens)
}

func newGPUDevice(backend kernels.Device, options DeviceOptions, batchTokens int) (*Device, error) {
	hostBytes, err := cpu.AvailableMemory()
	if err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	return (&Device{backend: backend, weightType: backend.Info().Compute}).start(options, batchTokens, hostBytes)
}

func (d *Device) start(options DeviceOptions, batchTokens int, hostBytes int64) (*Device, error) {
	d.info, d.precision, d.batchTokens = d.backend.Info(), options.Precision(), cmp.Or(options.BatchTokens, batchTokens)
	if d.encoderBatchTokens = d.batchTokens; d.isCPU {
		d.encoderBatchTokens = cmp.Or(options.BatchTokens, cpuEncoderBatchTokens)
	}
	if err := d.check(d.precision); err != nil { // now, and not after a model's download
		return nil, errors.Join(err, d.Close())
	}
	if !d.precision.IsExact() {
		d.info.Name, d.info.Numerics = d.info.Name+" with "+d.precision.String(), d.info.Numerics+d.precision.Numerics()
	}
	name := d.info.Name
	if d.info.Cards > 1 {
		name = "each of " + name
	}
	d.budget = memory.NewBudget(name, d.info.Memory/int64(max(1, d.info.Cards)), hostBytes)
	return d, nil
}

// Name describes the device for people.
func (d *Device) Name() string { return d.info.Name }

// Reason says why "auto" chose this device. It is empty if the device was named, or the machine has no NVIDIA card.
func (d *Device) Reason() string { return d.reason }

// Numerics differs between any two devices that may give different bits.
func (d *Device) Numerics() string { return d.info.Numerics }

// Warnings name the kernels and features that failed the self-test, and that the device does without.
func (d *Device) Warnings() []string { return d.info.Warnings }

// Stats count a device's work since it was opened.
type Stats struct {
	TokensComputed int64 // tokens that went through a model; those found in the KV cache do not count
	KernelLaunches int64 // 0 on the CPU
	// Rehearsed is what the real device would have needed for the work since Rehearse.
	Rehearsed struct {
		Time      time.Duration
		PeakBytes int64
		// Overhead is the real time that went on measuring the device and on real answers.
		Overhead time.Duration
	}
}

// Stats returns the counts so far.
func (d *Device) Stats() Stats {
	stats := Stats{TokensComputed: d.tokens, KernelLaunches: d.backend.Launches()}
	if d.dry != nil {
		stats.Rehearsed.Time, stats.Rehearsed.PeakBytes = time.Duration(d.dry.Seconds*float64(time.Second)), d.dry.PeakBytes
		stats.Rehearsed.Overhead = d.dry.overhead
	}
	return stats
}

// Close releases the device. Close its models first.
func (d *Device) Close() error { return d.backend.Close() }
