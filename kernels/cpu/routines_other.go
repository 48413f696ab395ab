//go:build !amd64 && !arm64

package cpu

// supportedLevels lists the levels that this processor runs, fastest first.
func supportedLevels() []*level { return []*level{&goLevel} }

func relax() {}
