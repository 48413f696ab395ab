package runtime

import (
	"lmx/kernels/cuda"
	"lmx/kernels/cuda/driver"
	"lmx/runtime/internal/scheduler"
)

// OpenOn opens a device on a driver that the test can watch.
func OpenOn(gpu driver.Driver) (*Device, error) {
	backend, err := cuda.Open(gpu, 0)
	if err != nil {
		return nil, err
	}
	return newDevice(backend, DeviceOptions{}, backend.Info().Compute, cpuBatchTokens), nil
}

// LimitCache gives the model a KV cache of only so many pages, as on a device that is nearly full.
func (m *Model) LimitCache(pages int64) {
	m.runner.Close()
	m.runner = scheduler.NewRunner(m.net, m.device.backend, m.device.batchTokens, pages*scheduler.PageBytes(m.net, m.device.info.Compute))
}
