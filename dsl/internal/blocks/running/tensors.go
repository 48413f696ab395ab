package running

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/dsl/internal/tensorfile"
	"lmx/internal/table"
	"lmx/runtime/tensor"
)

var TensorsBlock = &step.Schema{
	Type:  "tensors",
	Named: true,
	Doc: "Reads a safetensors or `.npz` file. `tensors.NAME.KEY` is one of its tensors, as F32, or `tensors.NAME[\"a.b\"]` if the key has dots. " +
		"A tensor's values are read when they are first needed.",
	Attributes: []step.Attribute{
		{Name: "source", Type: lang.String, Required: true, Doc: "The file; or with `file`, a folder or a Hugging Face name with an optional `@revision`."},
		{Name: "file", Type: lang.String, Doc: "The file's path within `source`."},
		{Name: "axes", Type: lang.MapOf(lang.ListOf(lang.String)), Doc: "The tensors to read, each with the names of its axes, as in `{ W = [\"latent\", \"width\"] }`. A file among lmx's results names its own."},
	},
	Build: buildTensors,
}

func buildTensors(a *step.Args) (step.Result, error) {
	if !a.Known("source", "file", "axes") {
		a.Errorf("source", "Unknown before the run", "A file of tensors must not depend on the results of the run.")
		return step.Result{}, nil
	}
	file, err := openTensorFile(a)
	if err != nil {
		return tabular.RefuseSource(a, "file", err)
	}
	named, _ := a.Any("axes").(map[string]any)
	values := map[string]cty.Value{}
	for _, name := range slices.Concat(file.Names(), slices.Sorted(maps.Keys(named))) {
		shape, isNamed := axesInFile(file, name, step.Items[string](named[name]))
		if !isNamed && named[name] == nil {
			continue
		} else if !file.Has(name) {
			a.Errorf("axes", "Missing tensor", "%s has no tensor %q.%s", file.Path, name, lang.Suggest(name, file.Names()))
			return step.Result{}, nil
		}
		dimensions := make([]tensor.Shape, len(shape))
		for i := range shape {
			dimensions[i] = shape[i : i+1]
		}
		if values[name], err = lang.TensorValue(file.Tensor(name, dimensions...), lang.Origin{}); err != nil {
			a.Errorf("axes", "Cannot use the tensor", "%v.", err)
			return step.Result{}, nil
		}
	}
	if len(values) == 0 {
		a.Errorf("", "Missing required argument", "Give \"axes\", with the names of the axes of each tensor that you want. %s has %s.", file.Path, listShapes(file))
	}
	return step.Result{Values: values}, nil
}

func openTensorFile(a *step.Args) (*tensorfile.File, error) {
	path := a.Path("source")
	if a.Has("file") {
		find, err := tabular.FilesWithin(a, tabular.LocalSource(a), "")
		if err == nil {
			path, err = find(a.String("file"))
		}
		if err != nil {
			return nil, err
		}
	}
	return tensorfile.Open(path, tabular.FileDigester(a))
}

// axesInFile returns a tensor's axes under the given names, or else as lmx saved them.
func axesInFile(file *tensorfile.File, name string, names []string) (shape tensor.Shape, ok bool) {
	for _, axis := range names {
		shape = append(shape, tensor.Axis{Name: axis, Size: tensor.Unknown})
	}
	return shape, names != nil || json.Unmarshal([]byte(file.Metadata[name+table.AxesMetadata]), &shape) == nil
}

func listShapes(file *tensorfile.File) (text string) {
	const listed = 8
	for i, name := range file.Names() {
		if i == listed {
			return fmt.Sprintf("%s and %d more", text, len(file.Shapes)-listed)
		} else if i > 0 {
			text += ", "
		}
		text += fmt.Sprintf("%q %v", name, file.Shapes[name])
	}
	return cmp.Or(text, "no tensors")
}
