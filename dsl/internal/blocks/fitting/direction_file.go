package fitting

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/direction"
	"lmx/internal/table"
	"lmx/runtime"
	"lmx/safetensors"
)

// directionFile is a safetensors file that must fit a model.
type directionFile struct {
	*step.Args
	*safetensors.File
	metadata map[string]string
	model    *step.Model
}

// readDirection reads and checks the whole file even before the run.
func readDirection(a *step.Args) (step.Result, error) {
	switch {
	case !a.Has("source") || !a.Has("model"):
		a.Errorf("kind", "Missing required argument", "The kind \"file\" needs \"source\" and \"model\".")
	case !a.Known("source", "site", "tensor", "layers", "scale"):
		a.Errorf("source", "Unknown before the run", "A direction's file must not depend on the results of the run.")
	case a.String("scale") != "raw" && a.String("scale") != "unit":
		a.Errorf("scale", "Invalid direction", "A file has no rows to scale by. Use \"raw\" or \"unit\".")
	}
	if a.Failed() {
		return step.Result{}, nil
	}
	model, ok := step.Handle[*step.Model](a, "model")
	if !ok {
		return step.Result{}, nil
	}
	path := a.Path("source")
	file, err := safetensors.Open(path)
	if err != nil {
		a.Errorf("source", "Cannot read the direction", "%v", err)
		return step.Result{}, nil
	}
	defer file.Close()
	t, err := (&directionFile{a, file, file.Metadata(), model}).table()
	if err != nil {
		a.Errorf("source", "Cannot use the direction", "%s: %v.", path, strings.TrimSuffix(err.Error(), "."))
		return step.Result{}, nil
	}
	if a.Pending {
		return step.Result{Table: t.Outline()}, nil
	}
	return step.Result{Table: t}, nil
}

func (f *directionFile) table() (*table.Table, error) {
	if format, ours := f.metadata["lmx.format"]; ours && format != "1" && format != "2" {
		return nil, fmt.Errorf("it has format %q, and this lmx reads formats 1 and 2; use a later lmx", format)
	}
	name := cmp.Or(f.String("tensor"), "vector")
	if names := f.Names(); !f.Has("tensor") && len(names) == 1 && !strings.HasPrefix(names[0], "vector/") {
		name = names[0]
	}
	records := []map[string]any{{"component": 0.0}}
	listed, hasRows := f.metadata[table.RowsMetadata]
	if hasRows {
		records = nil
		if err := json.Unmarshal([]byte(listed), &records); err != nil || slices.ContainsFunc(records, func(r map[string]any) bool { return r["component"] == nil }) {
			return nil, errors.New("it does not list directions; to save a probe's weights as one, use a direction of kind \"probe\"")
		}
	}
	by, err := savedKeys(records)
	if err != nil {
		return nil, err
	}

	ids, vectors := make([]string, len(records)), 0
	for row, record := range records {
		ids[row] = table.ContentID(record, row)
		own := name
		saved, ok := f.Tensor(own)
		switch {
		case !hasRows:
		case !ok:
			own = fmt.Sprintf("%s/%d", name, row)
			saved, ok = f.Tensor(own)
		case len(saved.Shape) == 0 || saved.Shape[0] != len(records):
			return nil, fmt.Errorf("it lists %d rows, and %q has shape %v", len(records), name, saved.Shape)
		default:
			size := len(saved.Data) / len(records)
			saved.Shape, saved.Data = saved.Shape[1:], saved.Data[row*size:][:size]
		}
		if ok {
			if record["vector"], err = f.vector(own, saved); err != nil {
				return nil, err
			}
			vectors++
		}
	}
	if vectors == 0 {
		return nil, fmt.Errorf("it has no tensor %q; name one with \"tensor\".%s", name, lang.Suggest(name, f.Names()))
	}
	return directionTable(by, ids, records), nil
}

// savedKeys gives saved rows their types, and returns the columns that by made.
func savedKeys(records []map[string]any) (by []table.Field, err error) {
	known := table.RecordOf(directionFields...)
	for _, record := range records {
		for _, name := range slices.Sorted(maps.Keys(record)) {
			t, _ := known.Field(name)
			if x, isNumber := record[name].(float64); isNumber && t.Kind == table.Int && x == math.Trunc(x) {
				record[name] = int64(x)
			} else if t.Kind == table.Int && record[name] != nil || name == table.IDColumn {
				return nil, fmt.Errorf("its rows have an invalid %q", name)
			}
		}
		if known, err = known.Widen(record); err != nil {
			return nil, fmt.Errorf("its rows do not form a table: %w", err)
		}
	}
	return known.Fields[len(directionFields):], nil
}

// vector checks one saved direction against the model, and copies it.
func (f *directionFile) vector(name string, saved safetensors.Tensor) (*table.Tensor, error) {
	like, err := f.place(name)
	if err != nil {
		return nil, err
	}
	values, err := saved.Float32s()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(values, func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }) {
		return nil, fmt.Errorf("%q holds a number that is not finite", name)
	}
	width := like.Shape[len(like.Shape)-1]
	switch squeezed := func(shape []int) []int {
		return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
	}; {
	case len(saved.Shape) == 0 || saved.Shape[len(saved.Shape)-1] != width || width == 0:
		return nil, fmt.Errorf("%q has shape %v, and the site %s of %s has width %d", name, saved.Shape, like.Site, f.model.Source, width)
	case len(saved.Shape) == 1:
		values = slices.Repeat(values, len(like.Layers)*max(1, len(like.Parts())))
	case !slices.Equal(squeezed(saved.Shape), squeezed(like.Shape)):
		return nil, fmt.Errorf("%q has shape %v, and layers %v at the site %s of %s need %v; if it is for other layers, list them in \"layers\"",
			name, saved.Shape, like.Layers, like.Site, f.model.Source, like.Shape[1:])
	}
	var data []byte
	for part := range slices.Chunk(values, width) {
		v := widened(part)
		if f.String("scale") == "unit" {
			direction.Resize(v, 1)
		}
		data = append(data, vectorTensor(v).Data...)
	}
	return directionTensor(like, data), nil
}

// place returns a tensor with no data, but the labels and shape that the named one must have.
func (f *directionFile) place(name string) (*table.Tensor, error) {
	savedSite := f.metadata[name+".site"]
	t := &table.Tensor{Site: cmp.Or(f.String("site"), savedSite, string(runtime.Residual)), Layers: f.Ints("layers")}
	if savedSite != "" && savedSite != t.Site {
		return nil, fmt.Errorf("it was made at the site %s, not %s", savedSite, t.Site)
	}
	t.Model.ID, t.Model.Source = f.metadata[name+".model"], f.metadata[name+".model_source"]
	if t.Model.ID != "" && !f.model.Awaited {
		label, err := f.model.Label(f.Context)
		if err != nil {
			return nil, err
		}
		if label.ID != t.Model.ID {
			return nil, fmt.Errorf("it was made from another model: the files of %s were not those of %s", t.Model.Source, label.Source)
		}
	}
	for axis, labels := range t.Labels() {
		if text, listed := f.metadata[name+"."+axis]; listed && *labels != nil {
			return nil, fmt.Errorf("it lists its own layers, %s; leave \"layers\" out", text)
		} else if listed && (json.Unmarshal([]byte(text), labels) != nil || len(*labels) == 0) {
			return nil, fmt.Errorf("its %s are %q, not a list of whole numbers", axis, text)
		}
	}
	capture := runtime.Capture{Site: runtime.Site(t.Site), Layers: t.Layers, Heads: t.Heads, Experts: t.Experts, Neurons: t.Neurons, Position: runtime.LastPrompt}
	if slices.Equal(t.Layers, []int{0}) && !capture.Site.Layered() {
		capture.Layers = nil // these occur once, and are saved as layer 0
	}
	layout, err := f.model.CaptureLayout(capture)
	if err != nil {
		return nil, err
	}
	t.Shape, t.Layers, t.Heads, t.Experts, t.Neurons = layout.Shape, layout.Layers, layout.Heads, layout.Experts, layout.Neurons
	passes.LabelAs(t, capture.Site)
	if t.Shape[0] = 1; t.Attended != nil && capture.Site.OverKeys() {
		t.Shape[len(t.Shape)-1] = len(t.Attended)
	}
	return t, nil
}
