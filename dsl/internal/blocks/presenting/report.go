package presenting

import (
	"math"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/metric"
	"lmx/internal/plot"
	"lmx/internal/report"
	"lmx/internal/table"
)

var headlineBlock = &step.Schema{
	Type:  "headline",
	Named: true,
	Doc:   "A main result, shown first under the block's name.",
	Attributes: []step.Attribute{
		{Name: "value", Type: lang.Either(lang.Estimate, lang.String), Doc: "Such as `metric.NAME.estimate`. Null is shown as undefined."},
		{Name: "note", Type: lang.String, Doc: "What it means. An estimate's own note is added."},
	},
}

var sectionBlock = &step.Schema{
	Type:  "section",
	Named: true,
	Doc:   "A section with the block's name as its heading. It shows its text, then its plots, then its table.",
	Attributes: []step.Attribute{
		{Name: "text", Type: lang.String, Doc: "Plain paragraphs, with blank lines between them. They may depend on results, as in `length(table.kept) == 0 ? \"No row was kept.\" : \"\"`."},
		{Name: "plot", Type: lang.Either(plotType, lang.ListOf(plotType)), Doc: "A plot, or several, such as `values(plot.NAME)` for a `for_each`."},
		{Name: "over", Type: lang.Table, Doc: "A table, or null for none."},
		{Name: "metrics", Type: lang.MapOf(lang.Table), PerRow: true, Doc: "In place of that, metrics of the same keys to set side by side, by their headings. A metric's scores have their own names as headings, unless the metrics share scores: each of those is then a row. A metric that is `over`, with no `columns`, is shown so too."},
		{Name: "filter", Type: lang.Bool, PerRow: true, Doc: "Shows only the rows of `over` for which this is true."},
		{Name: "columns", Type: lang.MapOf(lang.Any), PerRow: true, Doc: "Its headings and cells; by default, its columns, less those that are wholly null. An object with `value`, `low` and `high` is shown with its interval, a list of lists as groups, and a list of `{text, shade, note}` as running text, each part coloured by its shade from 0 to 1, with its optional note on hover. A `word_diff`, or a part of one, is running text with its changes marked."},
		{Name: "limit", Type: lang.Whole, Bound: step.From(1, report.MaxTableRows), Doc: "Shows only the table's first rows."},
	},
	Blocks: []*step.Schema{tokensBlock},
}

var ReportBlock = &step.Schema{
	Type: "report",
	Doc:  "Lays out `report.html`. Without this block, the page shows every plot. It always shows the outputs.",
	Attributes: []step.Attribute{
		{Name: "title", Type: lang.String, Doc: "By default, the spec's file name."},
		{Name: "description", Type: lang.String, Doc: "Plain paragraphs, with blank lines between them."},
	},
	Blocks:   []*step.Schema{headlineBlock, sectionBlock},
	Costly:   true,
	Presents: true,
	Build:    buildReport,
}

func buildReport(a *step.Args) (step.Result, error) {
	page := &report.Page{Title: a.String("title"), Description: a.String("description")}
	for _, b := range a.Nested("headline") {
		record, _ := b.Any("value").(map[string]any)
		caveat, _ := record["note"].(string)
		if caveat != "" {
			caveat = "(" + caveat + ")"
		}
		note := strings.TrimSpace(b.String("note") + " " + caveat)
		page.Headlines = append(page.Headlines, report.Headline{Name: b.Name, Value: reportCell(b.Any("value")), Note: note})
	}
	for _, b := range a.Nested("section") {
		section := report.Section{Title: b.Name, Text: b.String("text")}
		for i, figure := range sectionPlots(b.Value("plot")) {
			if i > 0 { // each further plot continues under the same heading
				page.Sections, section = append(page.Sections, section), report.Section{}
			}
			section.Plot = figure
		}
		if b.Has("metrics") {
			tabular.RefuseAttributes(b, `"metrics"`, []string{"over", "filter", "columns", "limit"})
			for _, tokens := range b.Blocks {
				tokens.Errorf("", "Invalid section", `A tokens block needs "over", and cannot be used with "metrics".`)
			}
			section.Table = shownTable(sectionMetrics(b))
		} else if b.Has("over") {
			if err := showRows(b, &section); err != nil {
				return step.Result{}, err
			}
		} else if b.Expr("over") == nil && (b.Has("columns") || b.Has("limit") || len(b.Blocks) > 0) {
			b.Errorf("", "Missing required argument", `A section with "columns", "limit" or a tokens block needs "over".`)
		}
		page.Sections = append(page.Sections, section)
	}
	return step.Result{Handle: page}, nil
}

// sectionPlots returns the plots that are known.
func sectionPlots(v cty.Value) (figures []*plot.Figure) {
	if figure, ok := lang.AsHandle[*plot.Figure](v); ok {
		return []*plot.Figure{figure}
	}
	if v.IsKnown() && !v.IsNull() && v.CanIterateElements() {
		for _, item := range v.AsValueSlice() {
			figures = append(figures, sectionPlots(item)...)
		}
	}
	return figures
}

// defaultColumns shows a metric's value, low and high as one column, and leaves out what is wholly null.
func defaultColumns(t *table.Table) (columns []*table.Column) {
	value, low, high := t.Column("value"), t.Column("low"), t.Column("high")
	isEstimate := !slices.ContainsFunc([]*table.Column{value, low, high}, func(c *table.Column) bool { return c == nil || c.Type.Kind != table.Float })
	for _, c := range t.Columns[1:] {
		switch {
		case isEstimate && c == value:
			estimates := table.Map(t.Rows(), func(row int) any {
				return map[string]any{"value": value.Values[row], "low": low.Values[row], "high": high.Values[row]}
			})
			columns = append(columns, &table.Column{Name: c.Name, Type: table.RecordOf(tabular.EstimateFields[:3]...), Values: estimates})
		case isEstimate && (c == low || c == high):
		case t.Len() == 0 || slices.ContainsFunc(c.Values, func(v any) bool { return v != nil }):
			columns = append(columns, c)
		}
	}
	return columns
}

// showRows gives a section its tokens, its table, or with columns both.
func showRows(b *step.Args, section *report.Section) error {
	over := b.Table("over")
	if b.Pending {
		over = over.Outline()
	}
	over, err := tabular.FilterTable(b, over)
	if err != nil {
		return err
	}
	over = over.Select(tabular.LimitRows(b, over.Rows()))
	for _, tokens := range b.Blocks {
		if section.Reading, err = readTokens(tokens, over); err != nil || !b.Has("columns") {
			return err
		}
	}
	section.Table, err = reportTable(b, over)
	return err
}

func reportTable(b *step.Args, over *table.Table) (_ *report.Table, err error) {
	exprs := b.RowObject("columns", over, lang.Any)
	if !b.Ready() {
		return nil, nil
	}
	if sheet := (metricSheet{}); len(exprs) == 0 && sheet.add("Value", over) {
		return shownTable(sheet.finished()), nil
	}
	columns := defaultColumns(over)
	if len(exprs) > 0 {
		columns = make([]*table.Column, len(exprs))
		for i, e := range exprs {
			if columns[i], err = e.Column(); err != nil {
				return nil, err
			}
			if columns[i], err = shownTensors(columns[i]); err != nil {
				return nil, err
			}
		}
	}
	var readable []*table.Column
	for _, c := range columns {
		if t, ok := c.Type.Without(table.Activations, table.TokenIDs, table.TokenFloats); ok {
			readable = append(readable, &table.Column{Name: c.Name, Values: table.Map(c.Values, t.Project)})
		}
	}
	return shownTable(readable), nil
}

func shownTable(columns []*table.Column) *report.Table {
	shown := &report.Table{}
	for i, c := range columns {
		shown.Columns = append(shown.Columns, c.Name)
		if i == 0 {
			shown.Rows = make([][]any, len(c.Values))
		}
		for row, v := range c.Values {
			shown.Rows[row] = append(shown.Rows[row], reportCell(v))
		}
	}
	return shown
}

// shownTensors makes text of a column of tensors: the values of a small one, and the shape of any other.
func shownTensors(c *table.Column) (*table.Column, error) {
	if !slices.Contains([]table.Kind{table.Activations, table.TokenIDs, table.TokenFloats}, c.Type.Kind) {
		return c, nil
	}
	shown := &table.Column{Name: c.Name, Type: table.String.Type(), Values: make([]any, len(c.Values))}
	for row, v := range c.Values {
		text, isTensor, err := lang.ShowTensor(lang.ToCty(v, c.Type), maxCellValues)
		if err != nil {
			return nil, err
		} else if isTensor {
			shown.Values[row] = text
		}
	}
	return shown, nil
}

const maxCellValues = 64

// shadedPassage returns nil unless v is a list of objects with a text and a shade.
func shadedPassage(v any) (passage report.Passage) {
	for _, part := range step.Items[map[string]any](v) {
		text, hasText := part["text"].(string)
		if _, hasShade := part["shade"]; !hasText || !hasShade {
			return nil
		}
		note, _ := part["note"].(string)
		passage = append(passage, report.Shaded{Text: text, Note: note, Shade: table.AsFloat(part["shade"])})
	}
	return passage
}

// markedText returns nil unless v is a list of objects with a text and a change.
func markedText(v any) (diff report.Diff) {
	for _, word := range step.Items[map[string]any](v) {
		text, hasText := word["text"].(string)
		change, hasChange := word["change"].(string)
		if !hasText || !hasChange {
			return nil
		}
		run := report.Run{Text: text, Added: change == string(metric.Added), Removed: change == string(metric.Removed)}
		if last := len(diff) - 1; last >= 0 && diff[last].Added == run.Added && diff[last].Removed == run.Removed {
			diff[last].Text += " " + text
		} else {
			diff = append(diff, run)
		}
	}
	return diff
}

func reportCell(v any) any {
	if diff := markedText(v); diff != nil {
		return diff
	}
	if passage := shadedPassage(v); passage != nil {
		return passage
	}
	record, _ := v.(map[string]any)
	for _, name := range []string{"value", "low", "high"} {
		if _, ok := record[name]; !ok {
			return v
		}
	}
	value, low, high := estimateOf(v)
	if math.IsNaN(value + low + high) {
		return record["value"]
	}
	return report.Estimate{Value: value, Low: low, High: high}
}
