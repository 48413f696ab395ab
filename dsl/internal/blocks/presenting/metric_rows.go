package presenting

import (
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/metric"
	"lmx/internal/table"
)

// metricGroup is the rows behind one statistic.
type metricGroup struct {
	keys []any
	metric.Sample
	missing  int
	isPaired bool // with a baseline
}

// metricExtras are the optional per-row attributes.
var metricExtras = [...]string{"label", "times", "minus", "cluster", "within"}

// metricTerms are the attributes that hold scores, in the order of a sample's Folds.
var metricTerms = [...]string{"score", "times", "minus"}

// metricRows gathers a metric's rows into samples.
type metricRows struct {
	*step.Args
	over  *table.Table
	bleu  bool
	given map[string][]any // by attribute
	// folds has, for each term, what is equal in the rows that may be ranked against each other; or nil for all.
	folds [len(metricTerms)][]any
	// pairs has each group paired with its baseline, if the metric has one.
	pairs []*metricGroup
}

// group returns the groups by score as written, then by sorted keys. It sets
// byFields to the types that the keys turn out to have.
func (m *metricRows) group(scores []*lang.RowExpr, named bool, extras map[string]*lang.RowExpr, by []*lang.RowExpr, byFields []table.Field) (groups []*metricGroup, err error) {
	keys, err := tabular.ColumnsOf(by)
	if err != nil {
		return nil, err
	}
	for k, column := range keys {
		byFields[k].Type = column.Type
	}
	if err := m.readExtras(extras); err != nil {
		return nil, err
	}
	rowsByKeys := tabular.GroupsOf(keys, m.over.Rows())
	var baselines [][]int
	if m.Has("baseline") {
		if baselines, err = m.baselinesOf(keys, rowsByKeys); err != nil {
			return nil, err
		}
	}
	for _, score := range scores {
		if m.given["score"], err = scoreValues(score, m.over, m.bleu); err != nil {
			return nil, err
		}
		var name []string
		if named {
			name = []string{score.Name}
		}
		m.folds[0] = m.foldsOf("score", name)
		continuous := slices.ContainsFunc(m.given["score"], func(v any) bool { x, _ := v.(float64); return x != 0 && x != 1 })
		for i, rows := range rowsByKeys {
			g := m.newGroup(rows)
			if g.Continuous = continuous; named {
				g.keys = []any{score.Name}
			}
			if len(keys) > 0 {
				g.keys = append(g.keys, tabular.ValuesAt(keys, rows[0])...)
			}
			if groups = append(groups, g); baselines != nil {
				pair := m.paired(rows, baselines[i])
				pair.Continuous, m.pairs = continuous, append(m.pairs, pair)
			}
		}
	}
	return groups, nil
}

func (m *metricRows) readExtras(extras map[string]*lang.RowExpr) (err error) {
	m.given = map[string][]any{}
	for _, name := range metricExtras {
		switch e := extras[name]; {
		case e == nil:
		case name == "cluster" || name == "within":
			m.given[name], err = e.Present()
		case name == "label":
			m.given[name], err = e.Values()
		default:
			m.given[name], err = scoreValues(e, m.over, m.bleu)
		}
		if err != nil {
			return err
		}
	}
	for i, term := range metricTerms {
		if extras[term] != nil {
			m.folds[i] = m.foldsOf(term, nil)
		}
	}
	return nil
}

// foldsOf finds the folds of the score at a path in an attribute.
func (m *metricRows) foldsOf(attribute string, path []string) []any {
	if within, ok := m.given["within"]; ok || !ranks(m.String("kind")) {
		return within
	}
	by := tabular.FittedBy(tabular.Under(tabular.FittedParts(m.Expr(attribute), m.Scope, m.over), path))
	if by == nil {
		return nil
	}
	return table.Map(by, func(name string) string { return name })
}

// complete returns the rows for which no given attribute is null.
func (m *metricRows) complete(rows []int) []int {
	rows = slices.Clone(rows)
	for _, values := range m.given {
		rows = slices.DeleteFunc(rows, func(row int) bool { return values[row] == nil })
	}
	return rows
}

func (m *metricRows) newGroup(rows []int) *metricGroup {
	complete := m.complete(rows)
	g := &metricGroup{missing: len(rows) - len(complete)}
	g.BLEU, g.Clusters = m.bleu, m.clusters(complete)
	for i, numbers := range []*[]float64{&g.Scores, &g.Times, &g.Minus} {
		values, ok := m.given[metricTerms[i]]
		if !ok {
			continue
		}
		for _, value := range tabular.Pick(values, complete) {
			if counts, ok := value.([]any); ok {
				*numbers = append(*numbers, step.Items[float64](table.Map(counts, table.AsFloat))...)
			} else {
				*numbers = append(*numbers, table.AsFloat(value))
			}
		}
		if m.folds[i] != nil {
			g.Folds[i], _ = tabular.Numbered(tabular.Pick(m.folds[i], complete))
		}
	}
	if labels, ok := m.given["label"]; ok {
		picked := tabular.Pick(labels, complete)
		if isNumber := func(label any) bool { return label != true && label != false }; !slices.ContainsFunc(picked, isNumber) {
			g.Labels = append([]bool{}, step.Items[bool](picked)...)
		}
		if m.String("kind") == "prr" {
			g.Losses = step.Items[float64](table.Map(picked, table.AsFloat))
		}
	}
	return g
}

func (m *metricRows) clusterOf(row int) string {
	if given := m.given["cluster"]; given != nil {
		return table.KeyText(given[row])
	}
	return m.over.Source(row)
}

// clusters numbers the rows' clusters in the order of their names, so that a cluster has the same weight in
// every statistic of the same clusters, whatever ids its rows have.
func (m *metricRows) clusters(rows []int) []int {
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = m.clusterOf(row)
	}
	sorted, numbers := slices.Compact(slices.Sorted(slices.Values(names))), make([]int, len(rows))
	for i, name := range names {
		numbers[i], _ = slices.BinarySearch(sorted, name)
	}
	return numbers
}
