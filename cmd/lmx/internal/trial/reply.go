package trial

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"lmx/internal/progress"
	"lmx/internal/table"
)

// A Reply is the outputs of a spec that Settings wrote. Each has one item, for the one prompt.
type Reply map[string]any

// NewReply joins the outputs in one object.
func NewReply(outputs map[string]any) Reply {
	only := func(name string) any { return outputs[name].([]any)[0] }
	reply := only("replies").(map[string]any)
	for name := range outputs {
		if name != "replies" {
			reply[name] = only(name)
		}
	}
	return reply
}

type token struct {
	ID          int
	Text        string
	Probability *float64
}

func (t token) String() string {
	if t.Probability == nil {
		return "(none)"
	}
	name := strconv.Quote(t.Text)
	if strings.ContainsRune(t.Text, utf8.RuneError) { // all parts of a character look alike
		name += "#" + strconv.Itoa(t.ID)
	}
	return fmt.Sprintf("%s %.4f", name, *t.Probability)
}

// details are the parts of a Reply that are printed.
type details struct {
	Text   string
	Risk   *float64
	Tokens []struct {
		token
		Top []token
	}
	Lens []struct {
		Layer int
		Top   []token
	}
	Attention struct {
		Tokens  []string
		Weights [][]float64
	}
}

// A Printer writes a reply's text as it grows, and then its details.
type Printer struct {
	Out     io.Writer
	written string
}

// Watch writes what is new in the text so far.
func (p *Printer) Watch(text string) {
	if rest, continues := strings.CutPrefix(text, p.written); continues {
		fmt.Fprint(p.Out, progress.PrintableLines(rest))
		p.written = text
	}
}

// Finish writes the rest of the text, which is all of one that was cached, and a table for each detail that was asked for.
func (p *Printer) Finish(reply Reply) error {
	var d details
	if err := json.Unmarshal([]byte(table.JSON(reply)), &d); err != nil {
		return err
	}
	if p.Watch(d.Text); d.Risk != nil {
		fmt.Fprintf(p.Out, " (risk %.2f)", *d.Risk)
	}
	_, err := fmt.Fprintln(p.Out)
	var tokens, layers, attention [][]string
	for _, t := range d.Tokens {
		tokens = append(tokens, ranked(t.String(), t.Top))
	}
	for _, l := range d.Lens {
		layers = append(layers, ranked(strconv.Itoa(l.Layer), l.Top))
	}
	for query, weights := range d.Attention.Weights {
		attention = append(attention, attended(d.Attention.Tokens, query, weights))
	}
	return cmp.Or(err, p.table(tokens, "TOKEN", "LIKELIEST"), p.table(layers, "LAYER", "NEXT TOKEN"), p.table(attention, "TOKEN", "ATTENDS TO"))
}

func ranked(first string, top []token) []string {
	cells := []string{first}
	for _, t := range top {
		cells = append(cells, t.String())
	}
	return cells
}

// attended lists the few tokens that get most of one token's attention.
func attended(tokens []string, query int, weights []float64) []string {
	const most = 4
	name := func(place int) string { return fmt.Sprintf("%d %s", place, strconv.Quote(tokens[place])) }
	var keys []int
	for key := range min(len(weights), len(tokens)) {
		if weights[key] >= 0.005 {
			keys = append(keys, key)
		}
	}
	slices.SortStableFunc(keys, func(a, b int) int { return cmp.Compare(weights[b], weights[a]) })
	cells := append(make([]string, 0, 1+most), name(query))
	for _, key := range keys[:min(len(keys), most)] {
		cells = append(cells, fmt.Sprintf("%.2f on %s", weights[key], name(key)))
	}
	return cells[:1+most]
}

// table writes rows of equal length, whose first two columns have headings.
func (p *Printer) table(rows [][]string, headings ...string) error {
	if len(rows) == 0 {
		return nil
	}
	t := &table.Table{}
	for i := range rows[0] {
		t.Columns = append(t.Columns, &table.Column{Values: table.Map(rows, func(row []string) string { return row[i] })})
		if i < len(headings) {
			t.Columns[i].Name = headings[i]
		}
	}
	fmt.Fprintln(p.Out)
	_, err := t.WriteText(p.Out, 0)
	return err
}
