package presenting

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/plot"
	"lmx/internal/table"
)

// addGrid puts each row's value in its cell of a heat map.
func addGrid(a *step.Args, figure *plot.Figure, over *table.Table, columns map[string][]any) error {
	grid := &figure.Grid
	grid.Label = cmp.Or(a.String("value_label"), grid.Label, columnHeading(a.Expr("value")), heading(a.Name))
	grid.Min, grid.Max, grid.Center = optionalFloat(a, "value_min"), optionalFloat(a, "value_max"), optionalFloat(a, "center")
	var xs, ys []int
	var err error
	if grid.Columns, xs, err = gridAxis(a, "x", over, columns); err != nil {
		return err
	}
	if grid.Rows, ys, err = gridAxis(a, "y", over, columns); err != nil {
		return err
	}
	width := len(grid.Columns.Names)
	grid.Values = slices.Repeat([]float64{math.NaN()}, width*len(grid.Rows.Names))
	filled := make([]bool, len(grid.Values))
	for row, value := range columns["value"] {
		if xs[row] < 0 || ys[row] < 0 {
			continue
		}
		cell := ys[row]*width + xs[row]
		if filled[cell] {
			return lang.Errorf(a.Range("value"), "Two values for one cell",
				"x = %s, y = %s comes again in %s. Sum the rows up with a metric first. If names repeat, as tokens do, "+
					"give positions as \"x\" and \"y\", and the names as \"x_tick\" or \"y_tick\".",
				table.JSON(columns["x"][row]), table.JSON(columns["y"][row]), lang.DescribeRow(over, row))
		}
		grid.Values[cell], filled[cell] = table.AsFloat(value), true
	}
	return nil
}

// gridAxis returns an axis and each row's place on it, or -1. Numbers are sorted, and text keeps the order of the rows.
func gridAxis(a *step.Args, name string, over *table.Table, columns map[string][]any) (axis plot.GridAxis, places []int, _ error) {
	given := table.Map(columns[name], func(key any) any {
		if whole, ok := key.(int64); ok {
			return float64(whole)
		}
		return key
	})
	var keys []any
	placeOf := map[any]int{}
	numeric := true
	for _, key := range given {
		if _, seen := placeOf[key]; !seen && key != nil {
			_, isNumber := key.(float64)
			placeOf[key], keys, numeric = 0, append(keys, key), numeric && isNumber
		}
	}
	if len(keys) > plot.MaxCategories {
		return axis, nil, lang.Errorf(a.Range(name), "Cannot draw the plot", "%q has %d values; the limit is %d.", name, len(keys), plot.MaxCategories)
	}
	if numeric {
		slices.SortFunc(keys, table.Compare)
	}
	ticks := columns[name+"_tick"]
	axis.Numeric = numeric && ticks == nil
	keyName := tabular.KeyNamer(keys)
	for place, key := range keys {
		text := keyName(key)
		if number, ok := key.(float64); ok && number != math.Trunc(number) {
			text = strconv.FormatFloat(number, 'g', 6, 64)
		}
		placeOf[key], axis.Names = place, append(axis.Names, text)
	}

	named := make([]bool, len(keys))
	places = slices.Repeat([]int{-1}, over.Len())
	for row, key := range given {
		if key == nil {
			continue
		}
		place := placeOf[key]
		if places[row] = place; ticks == nil || ticks[row] == nil {
			continue
		}
		tick := table.Text(ticks[row])
		if named[place] && axis.Names[place] != tick {
			return axis, nil, lang.Errorf(a.Range(name+"_tick"), "Two names for one place",
				"%s = %s is named %q, but %q in %s.", name, table.JSON(key), axis.Names[place], tick, lang.DescribeRow(over, row))
		}
		axis.Names[place], named[place] = tick, true
	}
	return axis, places, nil
}
