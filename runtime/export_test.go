package runtime

import "lmx/runtime/internal/scheduler"

// LimitCache gives the model a KV cache of only so many pages, as on a device that is nearly full.
func (m *Model) LimitCache(pages int64) {
	m.runner.Close()
	m.runner = scheduler.NewRunner(m.net, m.device.backend, m.device.batchTokens, pages*scheduler.PageBytes(m.net, m.device.info.Compute))
}
