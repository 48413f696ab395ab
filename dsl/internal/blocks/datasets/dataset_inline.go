package datasets

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

// writtenRows makes JSON Lines of the rows in a spec, so that they get the columns and ids that they would have in a file.
func writtenRows(a *step.Args) (DatasetSource, error) {
	tabular.RefuseAttributes(a, `"rows"`, []string{"source", "sha256", "format", "header", "decimal", "records", "orient", "file_column", "exclude"})
	records, isList := a.Any("rows").([]any)
	if !isList || lang.HoldsOpaque(a.Value("rows").Type()) {
		a.Errorf("rows", "Wrong type", `"rows" must be a list of records of plain values, such as [{ text = "Hello" }].`)
	} else if len(records) == 0 {
		a.Errorf("rows", "No rows", `"rows" must not be empty.`)
	}
	var lines strings.Builder
	for i := 0; i < len(records) && !a.Failed(); i++ {
		if _, isRecord := records[i].(map[string]any); !isRecord {
			a.Errorf("rows", "Wrong type", `Item %d of "rows" is not a record. Name its column, as in { text = %.40s }.`, i+1, table.JSON(records[i]))
		}
		fmt.Fprintln(&lines, table.JSON(records[i]))
	}
	return DatasetSource{Name: "the spec", Written: lines.String(), Digest: fmt.Sprintf("%x", sha256.Sum256([]byte(lines.String())))}, nil
}
