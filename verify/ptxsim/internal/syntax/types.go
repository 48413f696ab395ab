package syntax

import "lmx/verify/ptxsim/internal/floats"

// A DataType is the type of a register or an instruction, such as .s32 or .bf16x2.
type DataType struct {
	Name   string
	Class  byte // 'b'its, 'u'nsigned, 's'igned, 'f'loat or 'p'redicate
	Bits   int
	Format *floats.Format // of each element, for a float
}

var DataTypes = func() map[string]DataType {
	table := map[string]DataType{}
	for _, t := range []DataType{
		{"pred", 'p', 1, nil},
		{"b8", 'b', 8, nil}, {"b16", 'b', 16, nil}, {"b32", 'b', 32, nil}, {"b64", 'b', 64, nil},
		{"u8", 'u', 8, nil}, {"u16", 'u', 16, nil}, {"u32", 'u', 32, nil}, {"u64", 'u', 64, nil},
		{"s8", 's', 8, nil}, {"s16", 's', 16, nil}, {"s32", 's', 32, nil}, {"s64", 's', 64, nil},
		{"f16", 'f', 16, floats.Half}, {"bf16", 'f', 16, floats.Brain}, {"f16x2", 'f', 32, floats.Half}, {"bf16x2", 'f', 32, floats.Brain},
		{"f32", 'f', 32, floats.Single}, {"f64", 'f', 64, floats.Double},
	} {
		table[t.Name] = t
	}
	return table
}()

var (
	PredType = DataTypes["pred"]
	B32Type  = DataTypes["b32"]
	B64Type  = DataTypes["b64"]
	F32Type  = DataTypes["f32"]
)

// Sets of types, as decoder.dataType takes them.
const (
	BitTypes     = "b16 b32 b64"
	signedTypes  = "s16 s32 s64"
	IntegerTypes = "u16 u32 u64 " + signedTypes
	HalfTypes    = "f16 bf16 f16x2 bf16x2"
	FloatTypes   = "f32 f64 " + HalfTypes
	ValueTypes   = BitTypes + " " + IntegerTypes + " f32 f64"
	MemoryTypes  = "b8 u8 s8 " + ValueTypes
)

func (t DataType) Bytes() int   { return t.Bits / 8 }
func (t DataType) Mask() uint64 { return ^uint64(0) >> (64 - t.Bits) }
func (t DataType) Signed() bool { return t.Class == 's' }
func (t DataType) Packed() bool { return t.Format != nil && t.Bits > t.Format.Bits }

// Extend widens the type's low bits of x to 64, with the sign if the type has one.
func (t DataType) Extend(x uint64) uint64 {
	if t.Signed() {
		return uint64(SignExtend(x, t.Bits))
	}
	return x & t.Mask()
}

func SignExtend(x uint64, bits int) int64 {
	spare := uint(64-bits) & 63
	return int64(x<<spare) >> spare
}

func (t DataType) WithBits(bits int) DataType {
	return DataType{Name: t.Name, Class: t.Class, Bits: bits}
}

// OrderBias returns the bit to flip so that the type's values compare as unsigned numbers.
func (t DataType) OrderBias() uint64 {
	if t.Signed() {
		return 1 << (t.Bits - 1)
	}
	return 0
}
