package runtime

import (
	"lmx/kernels"
	"lmx/kernels/cuda/driver"
)

// OpenOn opens a device on drivers that the test can watch.
func OpenOn(gpus ...driver.Driver) (*Device, error) { return openDrivers(gpus, DeviceOptions{}) }

// OpenInt8On is OpenOn in f32, with int8 weights.
func OpenInt8On(gpu driver.Driver) (*Device, error) {
	return openDrivers([]driver.Driver{gpu}, DeviceOptions{DType: "f32", Weights: "int8"})
}

// LimitCache gives the model a KV cache of only so many pages, as on a device that is nearly full.
func (m *Model) LimitCache(pages int) { m.runner.MostPages = pages }

// WrapBackend lets a test stand between the device and the models that it loads from then on.
func (d *Device) WrapBackend(wrap func(kernels.Device) kernels.Device) { d.backend = wrap(d.backend) }

// LeaveFree takes all but so many bytes out of the device's budget.
func (d *Device) LeaveFree(bytes int64) { d.budget.Reserve(d.budget.Free() - bytes) }

// CardFiles are what shows that the machine has an NVIDIA card.
var CardFiles = &cardFiles
