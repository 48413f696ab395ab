package dataset

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

var (
	sumLabels  = strings.Split("total|totals|grand total|subtotal|sub-total|sum|all|summe|gesamt|somme|suma|totale|totaal|итого|合计|合計|总计", "|")
	meanLabels = []string{"average", "avg", "mean"}

	// startsAsNumber matches 007 and 5%, but not the unit 1/s.
	startsAsNumber = regexp.MustCompile(`^[-+−.$€£]?\p{Nd}($|[^/]|/\d)`)
	bracketed      = regexp.MustCompile(`^(\(.*\)|\[[^\d'"]+\])$`)
)

// totals follows a table's rows, to tell the ones that sum up the others from data.
type totals struct {
	style   numberStyle
	columns []columnTotal
	rows    int
	doubt   error // why the rows at the end, so far, may not be data
}

type columnTotal struct {
	sum, subtotal    float64 // the second since the last row of totals
	numbers, addends int     // how many there were, and how many of them were not zero
	hadGap           bool
}

// isTotal takes note of the next row. A row is left out only if both its label and its numbers show it to be a total,
// since "total" may be a word in a list, and 3 may follow 1 and 2.
func (t *totals) isTotal(r row) bool {
	label := r.cells[slices.IndexFunc(r.cells, isFilled)]
	word := strings.TrimSuffix(strings.ToLower(label[:min(len(label), 20)]), ":")
	saysSum, saysMean := slices.Contains(sumLabels, word), slices.Contains(meanLabels, word)
	values := make([]float64, len(t.columns))
	var numbers, sums, longSums int
	var hasMean, hasGap bool
	for i, c := range t.columns {
		hasGap = hasGap || r.cells[i] == "" && !c.hadGap && t.rows > 1
		x, err := t.style.parse(r.cells[i])
		if values[i] = x; err != nil {
			values[i] = math.NaN()
			continue
		}
		numbers++
		if x != 0 && (isNear(x, c.sum, 0.005) || isNear(x, c.subtotal, 0.005)) {
			if sums++; c.addends > 2 {
				longSums++
			}
		}
		hasMean = hasMean || isNear(x, c.sum/float64(c.numbers), 0.02)
	}
	addsUp := sums == numbers && longSums > 0
	switch {
	case saysSum && (addsUp || sums > 0 && hasGap):
		for i := range t.columns {
			t.columns[i].subtotal = 0
		}
		return true
	case saysSum && (hasGap || sums > 0), saysMean && (hasGap || hasMean), addsUp && hasGap:
		t.doubt = errorAt(r.line, "the row that starts with %.40q looks like a total or an average of the others: remove it, or move it up if it is data", label)
	case !saysSum && !saysMean:
		t.doubt = nil
	}
	t.add(r, values)
	return false
}

func (t *totals) add(r row, values []float64) {
	t.rows++
	for i, x := range values {
		c := &t.columns[i]
		if c.hadGap = c.hadGap || r.cells[i] == ""; math.IsNaN(x) {
			continue
		}
		c.sum, c.subtotal, c.numbers = c.sum+x, c.subtotal+x, c.numbers+1
		if x != 0 {
			c.addends++
		}
	}
}

// isNear allows for a spreadsheet's rounding of what it shows.
func isNear(x, want, share float64) bool { return math.Abs(x-want) <= share*math.Abs(want) }

// withoutUnits leaves out a first row that has words above the columns of numbers, and nothing above the others.
func withoutUnits(sample []row, width int) ([]row, error) {
	if len(sample) < 3 {
		return sample, nil
	}
	first, below := sample[0], sample[1:]
	anyNumber := csvColumn{local: true}
	var words, brackets, texts, gaps int
	for i, cell := range first.cells[:width] {
		cells := valuesAt(below, i)
		overNumbers := len(cells) > 1 && count(cells, anyNumber.isNumber) == len(cells)
		switch {
		case cell == "":
			if !slices.ContainsFunc(below, func(r row) bool { return r.cells[i] == "" }) {
				gaps++
			}
		case overNumbers && (isMissing(cell) || isOddNumber(cell) || startsAsNumber.MatchString(cell)):
			return sample, nil
		case overNumbers && bracketed.MatchString(cell):
			words, brackets = words+1, brackets+1
		case overNumbers:
			words++
		case !bracketed.MatchString(cell) && cell != "-":
			texts++
		}
	}
	switch {
	case words > 0 && texts == 0 && (gaps > 0 || brackets == words):
		return below, nil
	case words > 1 || brackets > 0:
		return nil, errorAt(first.line, "the row has words above columns of numbers, as units or a second header do: remove it, or move it down if it is data")
	}
	return sample, nil
}
