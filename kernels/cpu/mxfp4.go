package cpu

import (
	"encoding/binary"

	"lmx/kernels"

	"lmx/kernels/cpu/internal/simd"
)

// An mxfp4Job is a packJob for MXFP4.
type mxfp4Job packJob

func (j *mxfp4Job) run(_ *worker, panel int) {
	var codes, exponents [simd.MaxWidth][]byte
	for i := range j.width {
		// The padding repeats the last row. Nothing reads its sums.
		part, row := locate(j.source, min(panel*j.width+i, j.rows-1))
		codes[i], exponents[i] = part.MXFP4Row(row)
	}
	const low, wordCodes = 0x0f0f0f0f0f0f0f0f, 16
	dst, lanes := j.panels.data[panel*j.panelBytes():], j.width/2
	for col := 0; col < j.cols; col += wordCodes {
		if col%kernels.MXFP4Block == 0 {
			for i := range j.width {
				dst[i] = exponents[i][col/kernels.MXFP4Block]
			}
			dst = dst[j.width:]
		}
		for i := range lanes {
			a, b := binary.LittleEndian.Uint64(codes[i][col/2:]), binary.LittleEndian.Uint64(codes[lanes+i][col/2:])
			even, odd := a&low|b&low<<4, a>>4&low|b&^low
			for at := i; at < wordCodes*lanes; at += 2 * lanes {
				dst[at], dst[at+lanes], even, odd = byte(even), byte(odd), even>>8, odd>>8
			}
		}
		dst = dst[wordCodes*lanes:]
	}
}
