package report

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"lmx/internal/plot"
)

// A Page is a report, in the order in which it is shown. Whatever is empty is left out.
type Page struct {
	Title       string
	Description string // paragraphs, with blank lines between them
	Facts       []Fact
	Failures    []Fact // checks that failed, each with its message
	Headlines   []Headline
	Sections    []Section
	Outputs     []Headline // that are not among the Headlines
	Steps       []Step
	SourceName  string // the spec's file name
	Source      string // the spec's text
	Manifest    string // as indented JSON
}

// A Fact is a setting that a reader needs first, such as the model or the device.
type Fact struct{ Name, Value string }

// A Headline is one of the main results.
type Headline struct {
	Name  string
	Value any    // as a [Table]'s cell; nil if undefined
	Note  string // what the number means, or why it is undefined
}

// An Estimate is a number with the ends of its interval.
type Estimate struct{ Value, Low, High float64 }

// A Passage is running text whose parts are shaded.
type Passage []Shaded

// Shaded is a part of a Passage. Shade is from 0 to 1, or NaN for a part that has none.
type Shaded struct {
	Text, Note string
	Shade      float64
}

// Percent is the Shade as the page uses it, or -1 if there is none.
func (s Shaded) Percent() int {
	if math.IsNaN(s.Shade) {
		return -1
	}
	return int(math.Round(100 * min(max(s.Shade, 0), 1)))
}

// A Diff is running text in which some words are marked as changed.
type Diff []Run

// A Run is neighbouring words of a Diff that changed alike.
type Run struct {
	Text           string
	Added, Removed bool
}

// A Section shows its text, then its plot, then its tokens, then its table.
type Section struct {
	Title   string
	Text    string // paragraphs, with blank lines between them
	Plot    *plot.Figure
	Reading *Reading
	Table   *Table
}

// A Table is rows of cells, of which the first [MaxTableRows] are shown.
//
// A cell is nil, a string, a bool, an int, an int64, a float64, an [Estimate], a [Passage], a [Diff], a map[string]any, or a slice.
// A slice is shown as chips. A slice of slices is shown as groups of chips, such as a question's clusters,
// in which equal chips are merged and counted.
type Table struct {
	Columns []string
	Rows    [][]any
}

// MaxTableRows is the most rows of a table that a page shows. It says how many it leaves out.
const MaxTableRows = 1000

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	styleSheet string
	//go:embed tables.js
	tablesScript string
	//go:embed tokens.js
	tokensScript string

	script = "\"use strict\";\n" + tablesScript + tokensScript
)

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"styleSheet": func() template.CSS { return template.CSS(styleSheet) },
	"script":     func() template.JS { return template.JS(script) },
	"scriptHash": scriptHash,
	"graph":      newGraphView,
	"paragraphs": paragraphs,
	"breaks":     func(token string) bool { return strings.HasPrefix(token, "\n") },
	"svg":        inlineSVG,
	"table":      newTableView,
	"headline":   func(value any) cell { return newCell(value, decimalsFor([]any{value})) },
}).Parse(pageSource))

// scriptHash lets the page's policy allow its own script, and no other.
func scriptHash() string {
	hash := sha256.Sum256([]byte(script))
	return base64.StdEncoding.EncodeToString(hash[:])
}

// Write writes the page as HTML. Equal pages give equal bytes.
func (p *Page) Write(w io.Writer) error {
	for _, section := range p.Sections {
		if err := section.validate(); err != nil {
			return fmt.Errorf("section %q of the report: %w", section.Title, err)
		}
	}
	var html bytes.Buffer
	if err := pageTemplate.Execute(&html, p); err != nil {
		return err
	}
	_, err := w.Write(bytes.ToValidUTF8(html.Bytes(), []byte("\uFFFD")))
	return err
}

func (s Section) validate() error {
	if s.Plot != nil {
		if err := s.Plot.Validate(); err != nil {
			return err
		}
	}
	if s.Table != nil {
		for i, row := range s.Table.Rows {
			if len(row) != len(s.Table.Columns) {
				return fmt.Errorf("row %d has %d cells for %d columns", i+1, len(row), len(s.Table.Columns))
			}
		}
	}
	return nil
}

var blankLine = regexp.MustCompile(`\n\s*\n`)

func paragraphs(text string) []string {
	return slices.DeleteFunc(blankLine.Split(strings.TrimSpace(text), -1), func(p string) bool { return p == "" })
}

// inlineSVG is the page's only markup from outside the template. The plot package escapes its labels.
func inlineSVG(figure *plot.Figure) (template.HTML, error) {
	document, err := figure.SVG()
	if err != nil {
		return "", err
	}
	return template.HTML(document[bytes.Index(document, []byte("<svg")):]), nil
}
