package kernels

import "math"

// BlockSize is how many neighbours in a row share a scale, in I4 and in MXFP4, the Open Compute Project's format of 4 bits.
const BlockSize = 32

// MXFP4Values is what each code stands for, before its scale. The top bit is the sign.
var MXFP4Values = [16]float32{0, 0.5, 1, 1.5, 2, 3, 4, 6, math.Float32frombits(1 << 31), -0.5, -1, -1.5, -2, -3, -4, -6}

// MXFP4Scale is 2^(exponent − 127). An exponent of 0 gives 0 rather than a subnormal number, which would be slow.
// One of 255, which the format keeps for NaN, gives +Inf, so that the damage still shows.
func MXFP4Scale(exponent byte) float32 { return math.Float32frombits(uint32(exponent) << 23) }

// MXFP4Row returns a row's codes, two to a byte with the first in the low bits, and its blocks' exponents.
func (p *Part) MXFP4Row(row int) (codes, exponents []byte) {
	first := row * p.RowStride
	return p.Data[first/2:][:p.Cols/2], p.Exponents[first/BlockSize:][:p.Cols/BlockSize]
}

// IsMXFP4 says whether the matrix is in MXFP4, in which a device keeps it. Such a matrix has Experts, and no Format.
func (m Matrix) IsMXFP4() bool { return m.Parts[0].DType == MXFP4 }
