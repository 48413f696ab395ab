package report

import (
	"html"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lmx/internal/plot"
)

func render(t *testing.T, p Page) string {
	t.Helper()
	var out strings.Builder
	if err := p.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

var tag = regexp.MustCompile(`<[^>]*>`)

// cellTexts returns what a reader sees in each cell of a one-column table, with | after each chip and group.
func cellTexts(t *testing.T, values ...any) (texts []string) {
	t.Helper()
	table := &Table{Columns: []string{"x"}}
	for _, value := range values {
		table.Rows = append(table.Rows, []any{value})
	}
	page := render(t, Page{Sections: []Section{{Table: table}}})
	for _, cell := range regexp.MustCompile(`(?s)<td.*?</td>`).FindAllString(page, -1) {
		texts = append(texts, html.UnescapeString(tag.ReplaceAllString(strings.ReplaceAll(cell, "</li>", "|"), "")))
	}
	return texts
}

func TestCells(t *testing.T) {
	for _, c := range []struct {
		values []any
		want   []string
	}{
		{[]any{1.0, 1945.0, 7, nil, math.NaN()}, []string{"1", "1945", "7", "undefined", "undefined"}},
		{[]any{1.0, -0.12345, 2e-7, math.Copysign(0, -1)}, []string{"1.000", "−0.123", "2e-07", "0.000"}},
		{[]any{Estimate{0.8, 0.75, 0.8512}, Estimate{1, math.NaN(), math.NaN()}}, []string{"0.800 [0.750, 0.851]", "1.000"}},
		{[]any{true, "a & b", []any{}}, []string{"true", "a & b", ""}},
		{[]any{[]any{"a", "a", 1945.0, []any{1.0}}}, []string{"a|a|1945|[1]|"}},
		{[]any{[][]string{{"Paris", "paris", "Paris"}, {""}}}, []string{"Paris ×2|paris||empty||"}},
		{[]any{map[string]any{"b": nil, "a": 0.5}}, []string{"a: 0.500|b: null|"}},
	} {
		if got := cellTexts(t, c.values...); !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAPassageIsShadedText(t *testing.T) {
	const hostile = `"><script>x</script>`
	passage := Passage{{Text: "Calm.", Shade: -1}, {Text: hostile, Note: hostile, Shade: 0.754}, {Text: "Unscored.", Shade: math.NaN()}}
	page := render(t, Page{Sections: []Section{{Table: &Table{Columns: []string{"x"}, Rows: [][]any{{passage}}}}}})
	for _, want := range []string{`<bdi style="--shade: 0">Calm.`, `<bdi style="--shade: 75" title="&#34;&gt;`, `<bdi class="unshaded">Unscored.`} {
		if !strings.Contains(page, want) || strings.Count(page, "<script") != 1 {
			t.Errorf("the page lacks %s, or has a script:\n%s", want, page[strings.Index(page, "<td"):])
		}
	}
}

func TestEveryStringStaysText(t *testing.T) {
	const s = `"></text></title><script>x</script>`
	page := Page{
		Title: s, Description: s, SourceName: s, Source: s, Manifest: s,
		Facts: []Fact{{s, s}}, Headlines: []Headline{{s, s, s}},
		Sections: []Section{{
			Title: s, Text: s,
			Plot:  &plot.Figure{Kind: plot.Line, Title: s, Series: []plot.Series{{Name: s}}},
			Table: &Table{Columns: []string{s}, Rows: [][]any{{s}, {[]any{s}}, {[][]string{{s}}}, {map[string]any{s: s}}}},
		}},
	}
	got := render(t, page)
	if strings.Count(got, "<script") != 1 {
		t.Error("text became markup")
	}
	// The page's title and the plot's each appear twice.
	if count := strings.Count(html.UnescapeString(got), s); count != 22 {
		t.Errorf("the text appears %d times, want 22", count)
	}
	if fetch := regexp.MustCompile(`src=|href=|url\(|@import|<\?xml`).FindString(got); fetch != "" || !strings.Contains(got, "<svg") {
		t.Errorf("the page is not self-contained: %q", fetch)
	}
	if render(t, page) != got {
		t.Error("two renderings differ")
	}
}

func TestLongTableSaysWhatItLeavesOut(t *testing.T) {
	page := render(t, Page{Sections: []Section{{Table: &Table{Columns: []string{"x"}, Rows: slices.Repeat([][]any{{1}}, 1234)}}}})
	if strings.Count(page, "<td") != MaxTableRows || !strings.Contains(page, "The first 1000 of 1234 rows.") {
		t.Error("the table is not cut at its limit, with a note")
	}
}

func TestBadSectionWritesNothing(t *testing.T) {
	for want, section := range map[string]Section{
		`section "T" of the report: row 1 has 0 cells for 1 columns`: {Title: "T", Table: &Table{Columns: []string{"x"}, Rows: [][]any{{}}}},
		`section "P" of the report: the kind of a plot`:              {Title: "P", Plot: &plot.Figure{}},
	} {
		var out strings.Builder
		if err := (&Page{Sections: []Section{section}}).Write(&out); err == nil || !strings.HasPrefix(err.Error(), want) || out.Len() > 0 {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
