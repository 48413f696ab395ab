package presenting

import (
	"maps"
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

// checkBaseline refuses a baseline that does not name keys of the metric.
func checkBaseline(a *step.Args, by []*lang.RowExpr) {
	var names []string
	for _, e := range by {
		names = append(names, e.Name)
	}
	wanted, _ := a.Any("baseline").(map[string]any)
	for name := range wanted {
		if !slices.Contains(names, name) {
			a.Errorf("baseline", "Invalid baseline", "\"by\" has no key %q.%s", name, lang.Suggest(name, names))
		}
	}
	if a.Has("minus") || a.Has("times") || a.Known("baseline") && len(wanted) == 0 {
		a.Errorf("baseline", "Invalid baseline", "A baseline names at least one key of \"by\", and goes with neither \"minus\" nor \"times\".")
	}
}

// baselinesOf returns for each group the rows of the one that differs from it only in having the baseline's keys.
func (m *metricRows) baselinesOf(keys []*table.Column, groups [][]int) ([][]int, error) {
	wanted, byKeys := m.Any("baseline").(map[string]any), map[string][]int{}
	for _, rows := range groups {
		byKeys[table.KeyText(tabular.ValuesAt(keys, rows[0])...)] = rows
	}
	baselines := make([][]int, len(groups))
	for i, rows := range groups {
		baselines[i] = byKeys[table.KeyText(table.Map(keys, func(key *table.Column) any {
			if value, isNamed := wanted[key.Name]; isNamed {
				return value
			}
			return key.Values[rows[0]]
		})...)]
	}
	if len(groups) > 0 && len(slices.Concat(baselines...)) == 0 {
		return nil, lang.Errorf(m.Range("baseline"), "Invalid baseline", "No row has the keys %s. The first has %s.", table.JSON(wanted), tabular.DescribeKeys(keys, groups[0][0]))
	}
	return baselines, nil
}

// paired is a group's sample with the baseline's scores to subtract. Rows pair up if they have one cluster and one label. Which pairs
// with which is then of no account, since a cluster is resampled whole. Where the two sides have unequally many, all of those are left out.
func (m *metricRows) paired(rows, baseline []int) *metricGroup {
	byCluster := func(rows []int) map[string][]int {
		clusters := map[string][]int{}
		for _, row := range m.complete(rows) {
			key := m.clusterOf(row)
			if labels := m.given["label"]; labels != nil {
				key += table.KeyText(labels[row])
			}
			clusters[key] = append(clusters[key], row)
		}
		return clusters
	}
	own, theirs := byCluster(rows), byCluster(baseline)
	var left, right []int
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if len(own[key]) == len(theirs[key]) {
			left, right = append(left, own[key]...), append(right, theirs[key]...)
		}
	}
	g, subtracted := m.newGroup(left), m.newGroup(right)
	g.Minus, g.Folds[2], g.missing = subtracted.Scores, subtracted.Folds[0], len(rows)-len(left)
	g.isPaired = true
	return g
}

func addDifferences(a *step.Args, records []map[string]any, pairs []*metricGroup) error {
	differences, err := estimateAll(a, pairs)
	for i, difference := range differences {
		records[i][differenceField] = difference
	}
	return err
}
