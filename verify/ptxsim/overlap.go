package ptxsim

// A launch that overlaps may start while those before it still run, back to the last one that did not. Until a thread
// has executed griddepcontrol.wait, it may therefore write nothing, and read only allocations that they leave alone.

func decodeGridDependency(d *decoder) execution {
	d.needsHopper()
	if d.required("wait launch_dependents") == "wait" {
		return func(w *warp, mask laneMask) { w.early &^= mask }
	}
	return func(*warp, laneMask) {}
}

func (w *warp) checkEarlyAccess(lane int, memory *allocation, writes bool) {
	if w.early.has(lane) && (writes || memory.lastChain == w.block.launch.gpu.chain) {
		w.trap(lane, Race, "the launch overlaps earlier ones that may use this memory, and the thread has not waited for them")
	}
}

// noteWrites marks the allocations that a launch has written.
func (g *GPU) noteWrites(logs []accessLog) {
	for _, log := range logs {
		for i := range log.writes {
			g.allocationNear(log.writes[i].start).lastChain = g.chain
		}
	}
}
