package table

import (
	"encoding/json"
	"io"
	"slices"
	"strconv"

	"lmx/internal/mapped"
	"lmx/safetensors"
)

// TensorFile is the tensors of some columns, ready to be written as safetensors.
type TensorFile struct {
	tensors  map[string]safetensors.Pieces
	metadata map[string]string
}

// Tensors gathers the tensors in columns, or returns nil if there are none.
//
// Each is named by its path, as in "answer.state". Where every row has one of
// the same shape and labels they are stacked, rows first. Otherwise each keeps its own
// name, with the row's number after a slash.
func Tensors(columns []*Column) *TensorFile {
	f := &TensorFile{map[string]safetensors.Pieces{}, map[string]string{"lmx.format": "1"}}
	for _, c := range columns {
		places := make([]string, len(c.Values))
		for i := range places {
			places[i] = "/" + strconv.Itoa(i)
		}
		f.gather(c.Name, c.Type, c.Values, places, []int{len(c.Values)})
	}
	if len(f.tensors) == 0 {
		return nil
	}
	if labels := slices.DeleteFunc(slices.Clone(columns), func(c *Column) bool { return !c.Label }); len(labels) > 0 {
		t := &Table{Columns: labels}
		text, _ := json.Marshal(Map(t.Rows(), t.Row))
		f.metadata[RowsMetadata] = string(text)
	}
	return f
}

// RowsMetadata is the key under which a TensorFile lists each row's labels, as JSON.
const RowsMetadata = "lmx.rows"

// gather descends into values, which form an array of the given shape, or of no
// regular shape if that is nil.
func (f *TensorFile) gather(path string, t Type, values []any, places []string, shape []int) {
	if len(values) == 0 || !t.Holds(Activations) {
		return
	}
	switch t.Kind {
	case Record:
		for _, field := range t.Fields {
			parts := Map(values, func(v any) any { record, _ := v.(map[string]any); return record[field.Name] })
			f.gather(path+"."+field.Name, field.Type, parts, places, shape)
		}
	case List:
		var items []any
		var itemPlaces []string
		first, _ := values[0].([]any)
		for i, v := range values {
			list, _ := v.([]any)
			if len(list) != len(first) {
				shape = nil
			}
			for j, item := range list {
				items, itemPlaces = append(items, item), append(itemPlaces, places[i]+"/"+strconv.Itoa(j))
			}
		}
		if shape != nil {
			shape = append(slices.Clone(shape), len(first))
		}
		f.gather(path, *t.Elem, items, itemPlaces, shape)
	default:
		f.add(path, values, places, shape)
	}
}

func (f *TensorFile) add(path string, values []any, places []string, shape []int) {
	var first *Tensor
	for _, v := range values {
		t, ok := v.(*Tensor)
		if first == nil {
			first = t
		}
		if !ok || !t.IsLike(first) || !slices.Equal(t.Attended, first.Attended) {
			shape = nil
		}
	}
	if first == nil || first.Unsaved {
		return
	}
	if shape == nil {
		for i, v := range values {
			if t, ok := v.(*Tensor); ok {
				f.tensors[path+places[i]] = safetensors.Pieces{DType: safetensors.F32, Shape: t.Shape, Data: [][]byte{t.Data}}
				f.label(path+places[i], t, t.AllAxes())
			}
		}
		return
	}
	stacked := safetensors.Pieces{DType: safetensors.F32, Shape: slices.Concat(shape, first.Shape)}
	var tokens [][]int
	for _, v := range values {
		t := v.(*Tensor)
		stacked.Data = append(stacked.Data, t.Data)
		if at := slices.IndexFunc(t.AllAxes(), isTokens); at >= 0 && t.AllAxes()[at].Coordinates != nil {
			tokens = append(tokens, t.AllAxes()[at].Coordinates)
		}
	}
	axes := []Axis{{Name: "row", Size: shape[0]}}
	for _, size := range shape[1:] {
		axes = append(axes, Axis{Name: "item", Size: size})
	}
	axes = append(axes, first.AllAxes()...)
	if at := slices.IndexFunc(axes, isTokens); at >= 0 {
		axes[at].Coordinates, axes[at].PromptTokens = nil, 0
	}
	if len(tokens) == len(values) {
		f.metadata[path+".tokens"] = JSON(tokens)
	}
	f.tensors[path] = stacked
	f.label(path, first, axes)
}

func isTokens(a Axis) bool { return a.Name == TokenAxis }

// AxesMetadata, after a tensor's name, is the key under which a TensorFile lists its axes, as JSON.
const AxesMetadata = ".axes"

// label describes the named tensor in the file's metadata.
func (f *TensorFile) label(name string, t *Tensor, axes []Axis) {
	f.metadata[name+AxesMetadata] = JSON(axes)
	for axis, labels := range t.Labels() {
		if *labels != nil {
			text, _ := json.Marshal(*labels)
			f.metadata[name+"."+axis] = string(text)
		}
	}
	if t.Experts != nil || t.Neurons != nil || t.Attended != nil {
		f.metadata["lmx.format"] = "2" // a reader of format 1 would not know which were chosen
	}
	for key, text := range map[string]string{"site": t.Site, "model": t.Model.ID, "model_source": t.Model.Source} {
		if text != "" {
			f.metadata[name+"."+key] = text
		}
	}
}

// Write writes the file.
func (f *TensorFile) Write(w io.Writer) error {
	return safetensors.WritePieces(mappedWriter{w}, f.tensors, f.metadata)
}

// A mappedWriter is given tensors straight from the cache.
type mappedWriter struct{ io.Writer }

func (w mappedWriter) Write(data []byte) (int, error) {
	defer mapped.Reading(len(data))
	return w.Writer.Write(data)
}
