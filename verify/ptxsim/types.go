package ptxsim

// A dataType is the type of a register or an instruction, such as .s32 or .bf16x2.
type dataType struct {
	name   string
	class  byte // 'b'its, 'u'nsigned, 's'igned, 'f'loat or 'p'redicate
	bits   int
	format *floatFormat // of each element, for a float
}

var dataTypes = func() map[string]dataType {
	table := map[string]dataType{}
	for _, t := range []dataType{
		{"pred", 'p', 1, nil},
		{"b8", 'b', 8, nil}, {"b16", 'b', 16, nil}, {"b32", 'b', 32, nil}, {"b64", 'b', 64, nil},
		{"u8", 'u', 8, nil}, {"u16", 'u', 16, nil}, {"u32", 'u', 32, nil}, {"u64", 'u', 64, nil},
		{"s8", 's', 8, nil}, {"s16", 's', 16, nil}, {"s32", 's', 32, nil}, {"s64", 's', 64, nil},
		{"f16", 'f', 16, half}, {"bf16", 'f', 16, brain}, {"f16x2", 'f', 32, half}, {"bf16x2", 'f', 32, brain},
		{"f32", 'f', 32, single}, {"f64", 'f', 64, double},
	} {
		table[t.name] = t
	}
	return table
}()

var (
	predType = dataTypes["pred"]
	b32Type  = dataTypes["b32"]
	b64Type  = dataTypes["b64"]
	f32Type  = dataTypes["f32"]
)

// Sets of types, as decoder.dataType takes them.
const (
	bitTypes     = "b16 b32 b64"
	signedTypes  = "s16 s32 s64"
	integerTypes = "u16 u32 u64 " + signedTypes
	halfTypes    = "f16 bf16 f16x2 bf16x2"
	floatTypes   = "f32 f64 " + halfTypes
	valueTypes   = bitTypes + " " + integerTypes + " f32 f64"
	memoryTypes  = "b8 u8 s8 " + valueTypes
)

func (t dataType) bytes() int   { return t.bits / 8 }
func (t dataType) mask() uint64 { return ^uint64(0) >> (64 - t.bits) }
func (t dataType) signed() bool { return t.class == 's' }
func (t dataType) packed() bool { return t.format != nil && t.bits > t.format.bits }

// extend widens the type's low bits of x to 64, with the sign if the type has one.
func (t dataType) extend(x uint64) uint64 {
	if t.signed() {
		return uint64(signExtend(x, t.bits))
	}
	return x & t.mask()
}

func signExtend(x uint64, bits int) int64 {
	spare := uint(64-bits) & 63
	return int64(x<<spare) >> spare
}

func (t dataType) withBits(bits int) dataType {
	return dataType{name: t.name, class: t.class, bits: bits}
}
