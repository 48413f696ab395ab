package blocks

import (
	"errors"
	"maps"
	"math"
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/plot"
	"lmx/internal/table"
)

var plotType = lang.Handle[*plot.Figure]("plot")

var plotBlock = &step.Schema{
	Type:  "plot",
	Named: true,
	Doc:   "Draws a table, as SVG and PNG. Null values are left out.",
	Attributes: []step.Attribute{
		overAttribute,
		{Name: "kind", Type: lang.String, Default: string(plot.Line), OneOf: plotKinds(), Doc: "How to draw."},
		{Name: "x", Type: lang.Key, PerRow: true, Required: true, Doc: "A number; for `bar`, the category; for `histogram`, what is counted."},
		{Name: "y", Type: lang.Number, PerRow: true, Doc: "The height. Every kind but `histogram` needs it."},
		{Name: "low", Type: lang.Number, PerRow: true, Doc: "The lower end of an interval around `y`."},
		{Name: "high", Type: lang.Number, PerRow: true, Doc: "The upper end."},
		{Name: "series", Type: lang.String, PerRow: true, Doc: "Rows with equal values share a colour and an entry in the legend."},
		{Name: "references", Type: lang.MapOf(lang.Estimate), Doc: "Horizontal lines by name, such as baselines. An estimate is drawn with its interval."},
		{Name: "title", Type: lang.String, Doc: "The title."},
		{Name: "x_label", Type: lang.String, Doc: "The horizontal axis's label."},
		{Name: "y_label", Type: lang.String, Doc: "The vertical axis's label."},
		{Name: "y_min", Type: lang.Number, Doc: "The bottom of the vertical axis. By default it fits the data."},
		{Name: "y_max", Type: lang.Number, Doc: "Its top."},
		{Name: "bins", Type: lang.Whole, Bound: step.From(1, plot.MaxBins), Doc: "A histogram's bins. By default they follow from the number of rows."},
	},
	Costly: true,
	Build:  buildPlot,
}

func plotKinds() (names []string) {
	for _, kind := range plot.Kinds() {
		names = append(names, string(kind))
	}
	return names
}

func buildPlot(a *step.Args) (step.Result, error) {
	over := a.Table("over")
	figure := &plot.Figure{
		Kind: plot.Kind(a.String("kind")), Title: a.String("title"), XLabel: a.String("x_label"), YLabel: a.String("y_label"), Bins: a.Int("bins"),
	}
	exprs := map[string]*lang.RowExpr{}
	for _, name := range []string{"x", "y", "low", "high", "series"} {
		if e := a.Row(name, over); e != nil {
			exprs[name] = e
		}
	}
	if a.Known("kind") && !a.Failed() {
		checkPlot(a, figure.Kind)
		if figure.Kind != plot.Bar {
			exprs["x"] = a.Bind(lang.Part{Name: "x", Expr: a.Expr("x")}, over, lang.Number)
		}
	}
	if !a.Ready() {
		return step.Result{Handle: figure}, nil
	}

	columns := map[string][]any{}
	for _, name := range []string{"x", "y", "low", "high", "series"} {
		if e := exprs[name]; e != nil {
			var err error
			if columns[name], err = e.Values(); err != nil {
				return step.Result{}, err
			}
		}
	}
	if err := addSeries(a, figure, over, columns); err != nil {
		return step.Result{}, err
	}
	if a.Has("y_min") {
		figure.YMin = new(a.Float("y_min"))
	}
	if a.Has("y_max") {
		figure.YMax = new(a.Float("y_max"))
	}
	references, _ := a.Any("references").(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(references)) {
		if y, low, high := estimateOf(references[name]); !math.IsNaN(y) {
			reference := plot.Reference{Name: name, Y: y}
			if low < high {
				reference.Low, reference.High = low, high
			}
			figure.References = append(figure.References, reference)
		}
	}
	if err := figure.Validate(); err != nil {
		return step.Result{}, lang.Errorf(a.Range(""), "Cannot draw the plot", "%v", err)
	}
	svg, svgErr := figure.SVG()
	png, pngErr := figure.PNG()
	return step.Result{Handle: figure, Files: map[string][]byte{".svg": svg, ".png": png}}, errors.Join(svgErr, pngErr)
}

func checkPlot(a *step.Args, kind plot.Kind) {
	unused := []string{"bins"}
	if kind == plot.Histogram {
		unused = []string{"y", "low", "high"}
	} else if !a.Has("y") {
		a.Errorf("", "Missing required argument", "A %s plot needs \"y\".", kind)
	}
	for _, name := range unused {
		if a.Has(name) {
			a.Errorf(name, "Unsupported argument", "A %s plot has no use for %q.", kind, name)
		}
	}
	if a.Has("low") != a.Has("high") {
		a.Errorf("", "Incomplete interval", "Give both \"low\" and \"high\", or neither.")
	}
}

// estimateOf reads a value of type lang.Estimate. What it lacks is NaN.
func estimateOf(v any) (value, low, high float64) {
	record, ok := v.(map[string]any)
	if !ok {
		record = map[string]any{"value": v}
	}
	return table.AsFloat(record["value"]), table.AsFloat(record["low"]), table.AsFloat(record["high"])
}

// addSeries gives series and categories the order in which they first appear.
func addSeries(a *step.Args, figure *plot.Figure, over *table.Table, columns map[string][]any) error {
	var names []string
	rowsOf := map[string][]int{}
	category := map[string]int{}
	for row, x := range columns["x"] {
		if x == nil {
			continue
		}
		name := ""
		if series := columns["series"]; series != nil {
			name = table.Text(series[row])
		}
		if rowsOf[name] == nil {
			names = append(names, name)
		}
		rowsOf[name] = append(rowsOf[name], row)
		if _, seen := category[table.Text(x)]; !seen && figure.Kind == plot.Bar {
			category[table.Text(x)], figure.Categories = len(category), append(figure.Categories, table.Text(x))
		}
	}
	if len(names) > plot.MaxSeries || len(category) > plot.MaxCategories {
		return lang.Errorf(a.Range(""), "Cannot draw the plot", "It has %d series and %d categories; the limits are %d and %d.",
			len(names), len(category), plot.MaxSeries, plot.MaxCategories)
	}

	for _, name := range names {
		rows := rowsOf[name]
		if figure.Kind == plot.Bar {
			rows = slices.Repeat([]int{-1}, len(category))
			for _, row := range rowsOf[name] {
				at := category[table.Text(columns["x"][row])]
				if rows[at] >= 0 {
					return lang.Errorf(a.Range("x"), "Two values for one bar",
						"%q comes again in %s. Sum the rows up with a metric first.", figure.Categories[at], lang.DescribeRow(over, row))
				}
				rows[at] = row
			}
		}
		numbers := func(column string) (values []float64) {
			for i := 0; i < len(rows) && columns[column] != nil; i++ {
				if values = append(values, math.NaN()); rows[i] >= 0 {
					values[i] = table.AsFloat(columns[column][rows[i]])
				}
			}
			return values
		}
		series := plot.Series{Name: name, Y: numbers("y"), Low: numbers("low"), High: numbers("high")}
		if figure.Kind != plot.Bar {
			series.X = numbers("x")
		}
		figure.Series = append(figure.Series, series)
	}
	return nil
}
