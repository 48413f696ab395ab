package tabular

import (
	"slices"
	"strings"

	"lmx/internal/table"
)

// summaryID is the id of the row that a table with no "over" starts from, and of one that sums up a whole table.
var summaryID = table.ContentID()

// Repeated returns some of t's rows under new ids. Each keeps its source, unless that is a summary row,
// which is no observation. Then the item that it was repeated for, if that is a row, is its source.
func Repeated(t *table.Table, rows []int, ids []string, items []any) *table.Table {
	sources := make([]string, len(rows))
	for i, row := range rows {
		if sources[i] = t.Source(row); sources[i] != summaryID {
			continue
		}
		record, _ := items[i].(map[string]any)
		if id, isRow := record[table.IDColumn].(string); isRow {
			sources[i] = id
		}
	}
	return t.Select(rows).WithLineage(ids, sources)
}

// Settled makes each row that still has a summary row as its source a source of its own.
func Settled(t *table.Table) *table.Table {
	sources := t.Sources()
	if !slices.Contains(sources, summaryID) {
		return t
	}
	ids := make([]string, t.Len())
	for row := range ids {
		if ids[row] = t.ID(row); sources[row] == summaryID {
			sources[row] = ids[row]
		}
	}
	return t.WithLineage(ids, sources)
}

// SourcesOfGroups returns a source for each group of t's rows, given the groups' ids. Groups that draw
// on a common source get the same one, and so do those that are linked through others.
func SourcesOfGroups(t *table.Table, groups [][]int, ids []string) []string {
	parents := map[string]string{} // of each source but the least in its set
	root := func(source string) string {
		for parent, ok := parents[source]; ok; parent, ok = parents[source] {
			if grandparent, ok := parents[parent]; ok {
				parents[source] = grandparent
			}
			source = parent
		}
		return source
	}
	joined := map[string]bool{}
	for _, group := range groups {
		for _, row := range group {
			if a, b := root(t.Source(group[0])), root(t.Source(row)); a != b {
				parents[max(a, b)], joined[min(a, b)] = min(a, b), true
			}
		}
	}
	sources := slices.Clone(ids)
	for i, group := range groups {
		if ids[i] == summaryID {
			continue
		}
		if sources[i] = root(t.Source(group[0])); joined[sources[i]] {
			sources[i] = table.ContentID("group", sources[i])
		}
	}
	return sources
}

// FamilyOf is the same for rows that were made from one row, or from copies of it.
func FamilyOf(t *table.Table, row int) string { return ContentOf(t.Source(row)) }

func ContentOf(id string) string {
	content, _, _ := strings.Cut(id, "-")
	return content
}
