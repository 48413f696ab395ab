package table

import (
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"lmx/internal/mapped"
	"lmx/safetensors"
)

// Tensor is an array of float32, usually mapped from the store.
type Tensor struct {
	// Key identifies the content without reading it.
	Key   string `json:"key"`
	Shape []int  `json:"shape"`
	// Tokens, Layers and Heads label the leading axes of captured activations.
	Tokens []int `json:"tokens,omitempty"`
	Layers []int `json:"layers,omitempty"`
	Heads  []int `json:"heads,omitempty"`
	// Experts labels the axis before the last if the tensor has four, and otherwise the last.
	Experts []int `json:"experts,omitempty"`
	// Neurons or Attended label the last axis, if only some were captured. An attended token is -1 if it has no one position.
	Neurons  []int `json:"neurons,omitempty"`
	Attended []int `json:"attended,omitempty"`
	// PromptTokens is the length of the prompt that Tokens count from, or 0 if it is not known.
	PromptTokens int `json:"prompt_tokens,omitempty"`
	// Site and Model say where activations, or what was made from them, belong. Either may be empty.
	Site  string `json:"site,omitempty"`
	Model Model  `json:"model,omitzero"`

	// Axes names the axes of a tensor that an expression computed. Shape is their lengths, and it has none of the lists above,
	// but for Layers, if it comes from one layer and has no axis for that.
	Axes []Axis `json:"axes,omitempty"`
	// Any other tensor's last axis is ColumnAxis, and expressions do not see those of its axes, of one place, that are Omitted.
	ColumnAxis string   `json:"-"`
	Omitted    []string `json:"-"`
	// IsShared marks weights that many rows use. One that is Unsaved is left out of the results.
	IsShared, Unsaved bool `json:"-"`

	// Data is little-endian and row-major.
	Data []byte `json:"-"`
}

// Model names the checkpoint that a Tensor came from.
type Model struct {
	// ID depends only on the content of the checkpoint's files.
	ID string `json:"id"`
	// Source is its folder or name, for messages.
	Source string `json:"source"`
}

// Float32Bytes encodes values as a Tensor's Data.
func Float32Bytes(values []float32) []byte {
	return safetensors.FromFloat32s([]int{len(values)}, values).Data
}

// Parts numbers the heads or experts that each have a vector in a layer. It is nil if a layer has just one.
func (t *Tensor) Parts() []int {
	if t.Heads == nil && len(t.Shape) == 4 {
		return t.Experts
	}
	return t.Heads
}

// Columns numbers the neurons or experts along the last axis, if it has labels.
func (t *Tensor) Columns() []int {
	if t.Neurons == nil && len(t.Shape) < 4 {
		return t.Experts
	}
	return t.Neurons
}

// Labels points to the lists that a file's metadata holds, by their names there.
func (t *Tensor) Labels() map[string]*[]int {
	return map[string]*[]int{"layers": &t.Layers, "heads": &t.Heads, "experts": &t.Experts, "neurons": &t.Neurons, "attended": &t.Attended}
}

// Vector returns the i-th run along the last axis.
func (t *Tensor) Vector(i int) []float32 {
	size := 4 * t.Shape[len(t.Shape)-1]
	return float32s(t.Data[i*size:][:size])
}

// View returns count runs along the last axis, from the i-th on. They may be the tensor's own memory, and must not be changed.
func (t *Tensor) View(i, count int) []float32 {
	size := 4 * t.Shape[len(t.Shape)-1]
	data := t.Data[i*size:][:count*size]
	mapped.Reading(len(data))
	// These processors are little-endian, and read a number at any address. The store does not align its records.
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return float32s(data)
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/4)
}

// Values returns all of the tensor's numbers.
func (t *Tensor) Values() []float32 { return float32s(t.Data) }

func float32s(data []byte) []float32 {
	values := make([]float32, len(data)/4)
	ReadFloat32s(values, data)
	return values
}

// ReadFloat32s fills dst from the start of a Tensor's Data.
func ReadFloat32s(dst []float32, data []byte) {
	for i := range dst {
		dst[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	mapped.Reading(4 * len(dst))
}

// IsLike reports whether two tensors have the same shape, axes, layers, heads, experts, neurons, site and model.
func (t *Tensor) IsLike(other *Tensor) bool {
	return slices.Equal(t.Shape, other.Shape) && slices.Equal(t.Layers, other.Layers) && slices.Equal(t.Heads, other.Heads) &&
		slices.Equal(t.Experts, other.Experts) && slices.Equal(t.Neurons, other.Neurons) && t.Site == other.Site && t.Model.ID == other.Model.ID &&
		slices.EqualFunc(t.Axes, other.Axes, Axis.isLike)
}
