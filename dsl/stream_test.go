package dsl_test

import (
	"fmt"
	"slices"
	"testing"

	"lmx/internal/table"
)

// The table "whole" has a sort_by, so it and what follows it are held in memory.
const streamedSpec = `
variable "limit" {
  type    = number
  default = null
}
model "lm" { source = "MODELS/llama" }
dataset "all" { source = "rows.jsonl" }
dataset "some" {
  source  = "rows.jsonl"
  filter  = row.n % 7 != 0
  reserve = 3
  limit   = var.limit
}
table "whole" {
  over    = dataset.all
  sort_by = row.n
}
table "wide" {
  for_each = { streamed = dataset.all, whole = table.whole }
  over     = each.value
  derive   = { half = row.n / 2, tags = row.late == null ? [] : [row.late], word = "w${row.n % 50}" }
  filter   = row.n % 3 != 1
}
generate "next" {
  for_each   = table.wide
  over       = each.value
  model      = model.lm
  prompt     = row.word
  max_tokens = 1
}
table "ordered" {
  over   = table.whole
  filter = row.n % 7 != 0
  limit  = 1000000
}
output "rows" { value = length(generate.next.streamed) }
output "late" { value = lookup(table.wide.streamed, { n = 35000 }).tags }
`

func TestALargeTableGivesTheResultsOfOneInMemory(t *testing.T) {
	const count = 2*table.PartRows + 3000
	lines := make([]string, count, count+1)
	for n := range lines {
		if lines[n] = fmt.Sprintf(`{"n": %d}`, n); n == 35000 {
			lines[n] = `{"n": 35000, "late": "here"}`
		}
	}
	l := newLab(t)
	l.writeLines("rows.jsonl", append(lines, lines[0]))
	spec := l.spec(streamedSpec)
	r := l.apply(spec)
	equal(t, "outputs", r.outputs, map[string]any{"rows": float64(count - count/3), "late": []any{"here"}})

	ids := func(r *run, step string) []any { return r.column(step, "row_id") }
	if all := ids(r, "dataset.all"); all[count] != all[0].(string)+"-2" {
		t.Errorf("the first row is %s, and its copy %s", all[0], all[count])
	}
	byID := func(step string) []string {
		return slices.Sorted(func(yield func(string) bool) {
			for _, row := range r.rows(step) {
				yield(table.JSON(row))
			}
		})
	}
	if !slices.Equal(byID(`generate.next["streamed"]`), byID(`generate.next["whole"]`)) {
		t.Error("the streamed rows differ")
	}
	ordered := ids(r, "table.ordered")
	if !slices.Equal(slices.Concat(ids(r, "dataset.some.reserved"), ids(r, "dataset.some")), ordered) {
		t.Error("the seeded order differs")
	}
	again := l.apply(spec, "limit=20000")
	if !slices.Equal(ids(again, "dataset.some"), ordered[3:20003]) || again.manifest.TokensComputed != 0 {
		t.Errorf("with a limit, the rows differ, or %d tokens were computed", again.manifest.TokensComputed)
	}
}
