package presenting

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/plot"
	"lmx/internal/table"
	"lmx/runtime/tensor"
)

// maxPlotted is the most values of a tensor that are drawn.
const maxPlotted = 1 << 20

// plotTensor sets the kind and the labels that a tensor's axes imply, and in the run returns its values as the columns of a plot.
func plotTensor(a *step.Args, figure *plot.Figure) (cells *table.Table, columns map[string][]any) {
	tabular.RefuseAttributes(a, `"tensor"`, append([]string{"over", "filter"}, plotColumns...))
	t := lang.AsTensor(a.Value("tensor"))
	if errors.Is(t.Err(), lang.ErrUnknownShape) || !a.Known("kind") {
		return nil, nil
	}
	axes := t.Shape()
	if len(axes) > 2 {
		axes = slices.DeleteFunc(slices.Clone(axes), func(a tensor.Axis) bool { return a.Size == 1 })
	}
	if len(axes) == 2 && !a.IsSet("kind") {
		figure.Kind = plot.Heatmap
	}
	fits := map[plot.Kind][]int{plot.Heatmap: {2}, plot.Line: {1, 2}, plot.Scatter: {1, 2}, plot.Bar: {1, 2}}[figure.Kind]
	if !slices.Contains(fits, len(axes)) && axes.Known() || axes.Elements() > maxPlotted {
		a.Errorf("tensor", "Cannot draw the plot", "A tensor of shape %v does not make a %s plot. Two axes make a heatmap, and one or two a line, scatter or bar, of at most %d values.", t.Shape(), figure.Kind, maxPlotted)
	} else if axes.Known() {
		refuseUnread(a, figure.Kind)
	}
	if !a.Ready() {
		return nil, nil
	}
	values, err := t.Values()
	if err != nil {
		a.Errorf("tensor", "Cannot draw the plot", "%v.", err)
	}
	across, columns, ids := axes[len(axes)-1], map[string][]any{}, make([]string, len(values))
	down, measure := "series", "y"
	figure.XLabel = cmp.Or(figure.XLabel, heading(across.Name))
	if figure.Kind == plot.Heatmap {
		down, measure, figure.YLabel = "y", "value", cmp.Or(figure.YLabel, heading(axes[0].Name))
	}
	for i, value := range values {
		columns["x"], columns[measure] = append(columns["x"], int64(across.Coordinate(i%across.Size))), append(columns[measure], table.Number(float64(value)))
		if ids[i] = strconv.Itoa(i); len(axes) == 1 {
			continue
		}
		var key any = int64(axes[0].Coordinate(i / across.Size))
		if down == "series" {
			key = fmt.Sprint(axes[0].Name, " ", key)
		}
		columns[down] = append(columns[down], key)
	}
	return table.New(ids), columns
}
