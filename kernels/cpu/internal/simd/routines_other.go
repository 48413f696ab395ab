//go:build !amd64 && !arm64

package simd

// SupportedLevels lists the levels that this processor runs, fastest first.
func SupportedLevels() []*Level { return []*Level{&GoLevel} }

func Relax() {}
