package cpu

import (
	"fmt"
	"slices"
	"testing"

	"lmx/kernels"
	"lmx/kernels/conformance"

	"lmx/kernels/cpu/internal/simd"
)

func openLevel(t testing.TB, l *simd.Level, options Options) *device {
	t.Helper()
	d := newDevice(options, l)
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

func eachLevel(t *testing.T, test func(*testing.T, *simd.Level)) {
	for _, l := range simd.SupportedLevels() {
		t.Run(l.Name, func(t *testing.T) { test(t, l) })
	}
}

var narrowFormats = []kernels.Format{
	{Quantized: kernels.I4}, {Quantized: kernels.I8, Inputs: kernels.I8}, {Quantized: kernels.I4, Inputs: kernels.I8}, {Inputs: kernels.BF16},
}

// eachFormat covers those that the processor runs.
func eachFormat(t *testing.T, test func(*testing.T, *simd.Level, kernels.Format)) {
	eachLevel(t, func(t *testing.T, l *simd.Level) {
		for _, format := range narrowFormats {
			if format.Inputs == 0 || l.Roundings[format.Inputs] != nil {
				t.Run(fmt.Sprint(format), func(t *testing.T) { test(t, l, format) })
			}
		}
	})
}

func TestFormatConformance(t *testing.T) {
	eachFormat(t, func(t *testing.T, l *simd.Level, format kernels.Format) {
		d := openLevel(t, l, Options{Threads: 3})
		for _, c := range conformance.FormatCases(kernels.F32, format, conformance.Tiny, conformance.Normal, conformance.SameBits) {
			if err := c.Check(d); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestConformance(t *testing.T) {
	cases := slices.Concat(conformance.Cases(kernels.F32), conformance.ExpertCases(kernels.F32), conformance.MXFP4Cases(kernels.F32))
	for i, c := range cases {
		cases[i] = c.Remember(kernels.F32) // the plain device takes most of the time
	}
	eachLevel(t, func(t *testing.T, l *simd.Level) {
		d := openLevel(t, l, Options{Threads: 3})
		for _, c := range cases {
			if c.Class == conformance.Wide && testing.Short() {
				continue
			}
			if err := c.Check(d); err != nil {
				t.Error(err)
			}
		}
		if len(d.live) != 0 {
			t.Errorf("%d buffers were not freed", len(d.live))
		}
	})
}
