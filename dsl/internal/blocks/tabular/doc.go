// Package tabular is what the blocks share for working on rows: keys and groups, derived columns, filters, lineage, and the files that a block names.
package tabular
