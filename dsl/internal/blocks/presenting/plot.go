package presenting

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/plot"
	"lmx/internal/secret"
	"lmx/internal/table"
)

var plotType = lang.Handle[*plot.Figure]("plot")

var PlotBlock = &step.Schema{
	Type:  "plot",
	Named: true,
	Doc: "Draws a table or a tensor, as SVG and PNG. Null values are left out, and a plot with no values says so. " +
		"A plot of a metric needs only `over`. Its last key is then `x`, as lines if that is a number and otherwise as bars, and its other keys give the series. For a `heatmap`, the key before the last is `y`.",
	Attributes: []step.Attribute{
		{Name: "over", Type: lang.Table, Doc: tabular.OverAttribute.Doc},
		{Name: "tensor", Type: lang.AnyTensor, Doc: "In place of `over` and the attributes that are per row. One axis makes a line, and two a heat map. With another `kind`, the first of two axes gives the series."},
		{Name: "filter", Type: lang.Bool, PerRow: true, Doc: "Draws only the rows for which this is true."},
		{Name: "kind", Type: lang.String, Default: string(plot.Line), OneOf: plotKinds(), Doc: "How to draw. A `heatmap` of up to 20 columns and 48 rows also shows its values. A `scatter` of more than 5,000 points shades small squares by how many each holds, and shows no intervals."},
		{Name: "x", Type: lang.Key, PerRow: true, Doc: "A number; for `bar`, the category; for `histogram`, what is counted; for `heatmap`, the column. There, numbers are sorted, and text keeps the order of the rows. Every kind but `complex` and `venn` needs it."},
		{Name: "y", Type: lang.Either(lang.Key, lang.Estimate), PerRow: true, Doc: "A number, or an estimate with its interval, such as a metric's `row`; for `heatmap`, the row, ordered as `x` is. Every kind with an `x` needs it, but `histogram`."},
		{Name: "low", Type: lang.Number, PerRow: true, Doc: "The lower end of an interval around `y`."},
		{Name: "high", Type: lang.Number, PerRow: true, Doc: "The upper end."},
		{Name: "series", Type: lang.String, PerRow: true, Doc: "Rows with equal values share a colour and an entry in the legend."},
		{Name: "references", Type: lang.MapOf(lang.Estimate), Doc: "Horizontal lines by name, such as baselines. An estimate is drawn with its interval."},
		{Name: "title", Type: lang.String, Doc: "The title."},
		{Name: "x_label", Type: lang.String, Doc: "The horizontal axis's label. By default, the name of the column that `x` is, if it is one."},
		{Name: "y_label", Type: lang.String, Doc: "Likewise for the vertical axis."},
		{Name: "y_min", Type: lang.Number, Doc: "The bottom of the vertical axis. By default it fits the data."},
		{Name: "y_max", Type: lang.Number, Doc: "Its top."},
		{Name: "x_log", Type: lang.Bool, Doc: "If true, the horizontal axis of a `line` or `scatter` is logarithmic, and values that are not above 0 are left out."},
		{Name: "y_log", Type: lang.Bool, Doc: "The same for the vertical axis."},
		{Name: "members", Type: lang.ListOf(lang.String), PerRow: true, Doc: "A set. A `venn` draws those of two rows, named by `series`. A `complex` draws each as a polygon, on a circle of at most 64 vertices."},
		{Name: "vertices", Type: lang.ListOf(lang.String), Doc: "Fixes the order of a `complex`'s vertices, and shows even those that are in no set."},
		{Name: "weight", Type: lang.Number, PerRow: true, Doc: "How many times a row counts in a `histogram`. In a `complex`, a polygon darkens with its logarithm."},
		{Name: "bins", Type: lang.Whole, Bound: step.From(1, plot.MaxBins), Doc: "A histogram's bins. Whole numbers may get fewer, each as wide as a whole number. By default they follow from the number of rows."},
		{Name: "densities", Type: lang.Bool, Doc: "If true, a `scatter` shows each series' marginal densities: Gaussian kernel estimates, with Scott's bandwidth."},
		{Name: "value", Type: lang.Number, PerRow: true, Doc: "What a `heatmap` shows as colour."},
		{Name: "x_tick", Type: lang.Key, PerRow: true, Doc: "A `heatmap`'s name for the column, which may repeat: the token, say, where `x` is its position."},
		{Name: "y_tick", Type: lang.Key, PerRow: true, Doc: "The same for the row. Rows that have names are read downwards, and plain numbers rise."},
		{Name: "value_label", Type: lang.String, Doc: "The colour bar's label. By default, the name of the column that `value` is, or of the metric or this block."},
		{Name: "value_min", Type: lang.Number, Doc: "The bottom of the colour bar. By default it fits the data."},
		{Name: "value_max", Type: lang.Number, Doc: "Its top."},
		{Name: "center", Type: lang.Number, Doc: "Makes the colours diverge from white at this value, such as 0 for a difference."},
	},
	Costly:   true,
	Presents: true,
	Build:    buildPlot,
}

var plotColumns = []string{"x", "y", "low", "high", "series", "value", "x_tick", "y_tick", "members", "weight"}

// plotArguments are the arguments that only some kinds read.
var plotArguments = map[plot.Kind][]string{
	plot.Line:      {"x", "x_label", "y_label", "y", "low", "high", "series", "references", "y_min", "y_max", "x_log", "y_log"},
	plot.Bar:       {"x", "x_label", "y_label", "y", "low", "high", "series", "references", "y_min", "y_max"},
	plot.Scatter:   {"x", "x_label", "y_label", "y", "low", "high", "series", "references", "y_min", "y_max", "x_log", "y_log", "densities"},
	plot.Histogram: {"x", "x_label", "y_label", "series", "references", "y_min", "y_max", "bins", "weight"},
	plot.Heatmap:   {"x", "x_label", "y_label", "y", "value", "x_tick", "y_tick", "value_label", "value_min", "value_max", "center"},
	plot.Complex:   {"members", "vertices", "weight"},
	plot.Venn:      {"members", "series"},
}

func plotKinds() (names []string) {
	for _, kind := range plot.Kinds() {
		names = append(names, string(kind))
	}
	return names
}

func buildPlot(a *step.Args) (_ step.Result, err error) {
	figure := &plot.Figure{
		Kind: plot.Kind(a.String("kind")), Title: a.String("title"), XLabel: a.String("x_label"), YLabel: a.String("y_label"),
		Bins: a.Int("bins"), Densities: a.Bool("densities"), YMin: optionalFloat(a, "y_min"), YMax: optionalFloat(a, "y_max"),
		XLog: a.Bool("x_log"), YLog: a.Bool("y_log"), Vertices: a.Strings("vertices"),
	}
	var over *table.Table
	var columns map[string][]any
	switch {
	case a.Has("tensor"):
		over, columns = plotTensor(a, figure)
	case a.Has("over"):
		over, columns, err = plotRows(a, figure)
	default:
		a.Errorf("", "Missing required argument", `A plot block needs "over" or "tensor".`)
	}
	if err != nil || !a.Ready() {
		return step.Result{Handle: figure}, err
	}
	return drawPlot(a, figure, over, columns)
}

// plotRows checks the attributes that are per row, and in the run evaluates them.
func plotRows(a *step.Args, figure *plot.Figure) (over *table.Table, columns map[string][]any, err error) {
	over, kind := a.Table("over"), figure.Kind
	if filter := a.Row("filter", over); filter != nil && a.Ready() {
		keep, err := filter.Present()
		if err != nil {
			return nil, nil, err
		}
		over = over.Select(slices.DeleteFunc(over.Rows(), func(row int) bool { return keep[row] == false }))
	}
	if keys, isMetric := metricKeys(over); isMetric && !a.Has("x") && !a.Has("members") {
		columns, err = plotMetric(a, figure, over, keys)
		return over, columns, err
	}
	exprs := map[string]*lang.RowExpr{}
	for _, name := range plotColumns {
		if e := a.Row(name, over); e != nil {
			exprs[name] = e
		}
	}
	figure.XLabel, figure.YLabel = cmp.Or(figure.XLabel, columnHeading(a.Expr("x")), columnHeading(a.Expr("x_tick"))), cmp.Or(figure.YLabel, columnHeading(a.Expr("y")), columnHeading(a.Expr("y_tick")))
	if a.Known("kind") && !a.Failed() {
		checkPlot(a, kind)
		x, y := lang.Number, lang.Estimate
		switch kind {
		case plot.Bar:
			x = lang.Key
		case plot.Heatmap:
			x, y = lang.Key, lang.Key
		}
		if exprs["x"] != nil {
			exprs["x"] = a.Bind(lang.Part{Name: "x", Expr: a.Expr("x")}, over, x)
		}
		if exprs["y"] != nil {
			exprs["y"] = a.Bind(lang.Part{Name: "y", Expr: a.Expr("y")}, over, y)
		}
	}
	if !a.Ready() {
		return nil, nil, nil
	}

	columns = map[string][]any{}
	for _, name := range plotColumns {
		if e := exprs[name]; e != nil {
			if columns[name], err = e.Values(); err != nil {
				return nil, nil, err
			}
		}
	}
	return over, columns, nil
}

func drawPlot(a *step.Args, figure *plot.Figure, over *table.Table, columns map[string][]any) (step.Result, error) {
	add := addSeries
	switch figure.Kind {
	case plot.Heatmap:
		add = addGrid
	case plot.Complex, plot.Venn:
		add = addGroups
	case plot.Histogram:
		columns["y"] = columns["weight"]
	default:
		unpackEstimates(columns)
	}
	if err := add(a, figure, over, columns); err != nil {
		return step.Result{}, err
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
	figure = secret.Rewrite(figure, a.Session.Secrets.Hide)
	svg, svgErr := figure.SVG()
	png, pngErr := figure.PNG()
	return step.Result{Handle: figure, Files: map[string][]byte{".svg": svg, ".png": png}}, errors.Join(svgErr, pngErr)
}

// refuseUnread refuses the arguments that only other kinds read.
func refuseUnread(a *step.Args, kind plot.Kind) {
	particular := slices.Concat(slices.Collect(maps.Values(plotArguments))...)
	slices.Sort(particular)
	for _, name := range slices.Compact(particular) {
		if !slices.Contains(plotArguments[kind], name) && a.Has(name) {
			a.Errorf(name, "Unsupported argument", "A %s plot has no use for %q.", kind, name)
		}
	}
}

func checkPlot(a *step.Args, kind plot.Kind) {
	refuseUnread(a, kind)
	for _, name := range []string{"members", "value", "x", "y"} {
		if slices.Contains(plotArguments[kind], name) && !a.Has(name) {
			a.Errorf("", "Missing required argument", "A %s plot needs %q.", kind, name)
		}
	}
	if a.Has("low") != a.Has("high") {
		a.Errorf("", "Incomplete interval", "Give both \"low\" and \"high\", or neither.")
	}
}

func optionalFloat(a *step.Args, name string) *float64 {
	if !a.Has(name) {
		return nil
	}
	return new(a.Float(name))
}

// estimateOf reads a value of type lang.Estimate. What it lacks is NaN.
func estimateOf(v any) (value, low, high float64) {
	record, ok := v.(map[string]any)
	if !ok {
		record = map[string]any{"value": v}
	}
	return table.AsFloat(record["value"]), table.AsFloat(record["low"]), table.AsFloat(record["high"])
}

// unpackEstimates leaves numbers in y, and their intervals in low and high unless those are given.
func unpackEstimates(columns map[string][]any) {
	ys := columns["y"]
	values, lows, highs := make([]any, len(ys)), make([]any, len(ys)), make([]any, len(ys))
	for row, y := range ys {
		values[row], lows[row], highs[row] = estimateOf(y)
	}
	if ys == nil {
		return
	}
	if columns["y"] = values; columns["low"] == nil {
		columns["low"], columns["high"] = lows, highs
	}
}

// addSeries gives series and categories the order in which they first appear.
func addSeries(a *step.Args, figure *plot.Figure, over *table.Table, columns map[string][]any) error {
	var names []string
	rowsOf := map[string][]int{}
	category := map[string]int{}
	nameOf, categoryName := tabular.KeyNamer(columns["series"]), tabular.KeyNamer(columns["x"])
	for row, x := range columns["x"] {
		if x == nil {
			continue
		}
		name := ""
		if series := columns["series"]; series != nil {
			name = nameOf(series[row])
		}
		if rowsOf[name] == nil {
			names = append(names, name)
		}
		rowsOf[name] = append(rowsOf[name], row)
		if _, seen := category[categoryName(x)]; !seen && figure.Kind == plot.Bar {
			category[categoryName(x)], figure.Categories = len(category), append(figure.Categories, categoryName(x))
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
				at := category[categoryName(columns["x"][row])]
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

func addGroups(_ *step.Args, figure *plot.Figure, _ *table.Table, columns map[string][]any) error {
	name := tabular.KeyNamer(columns["series"])
	for row, members := range columns["members"] {
		group := plot.Group{Members: step.Items[string](members), Weight: 1}
		if series := columns["series"]; series != nil {
			group.Name = name(series[row])
		}
		if weights := columns["weight"]; weights != nil {
			group.Weight = table.AsFloat(weights[row])
		}
		figure.Groups = append(figure.Groups, group)
	}
	return nil
}
