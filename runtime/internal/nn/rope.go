package nn

import (
	"math"

	"lmx/kernels"
)

// Rope is rotary position embedding.
type Rope struct {
	Frequencies []float32 // radians per position, for each rotated pair
	Amplitude   float32   // multiplies cosines and sines

	// LongRoPE turns a sequence longer than LongAfter, from its first token on, at LongFrequencies.
	LongFrequencies []float32
	LongAfter       int

	short, long []float32 // angles by position, for as far as sequences have gone
}

// IsLong reports whether a sequence of this length takes LongRoPE's long frequencies.
func (s *Stack) IsLong(length int) bool {
	for i := range s.Blocks {
		if a := s.Blocks[i].Attention(); a != nil && a.Rope != nil {
			return a.Rope.LongAfter > 0 && length > a.Rope.LongAfter
		}
	}
	return false
}

func (r *Rope) angles(b *Batch, reverse bool) kernels.Tensor {
	width := 2 * len(r.Frequencies)
	angles := HostSlice[float32](b.Pass, b.Rows()*width)[:0]
	for _, s := range b.Segments {
		table, frequencies := &r.short, r.Frequencies
		if s.Long {
			table, frequencies = &r.long, r.LongFrequencies
		}
		end := s.Start + len(s.IDs)
		for position := len(*table) / width; position < end; position++ {
			*table = r.appendAngles(*table, frequencies, position)
		}
		angles = append(angles, (*table)[s.Start*width:end*width]...)
	}
	for i := 0; reverse && i < len(angles); i++ {
		if isSine := i%width >= width/2; isSine {
			angles[i] = -angles[i]
		}
	}
	return b.Pass.Floats(angles, width)
}

func (r *Rope) appendAngles(table, frequencies []float32, position int) []float32 {
	for _, wave := range []func(float64) float64{math.Cos, math.Sin} {
		for _, frequency := range frequencies {
			// Models are trained with this product rounded to f32, which shows at far positions.
			angle := float32(float32(position) * frequency)
			table = append(table, float32(wave(float64(angle)))*r.Amplitude)
		}
	}
	return table
}
