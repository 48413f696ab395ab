package datasets

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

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
	for _, v := range cty.DeepValues(a.Value("rows")) {
		if !a.Failed() && losesDigits(v) {
			digits := v.AsBigFloat().Text('f', 0)
			a.Errorf("rows", "Number too long", `%.40s has more digits than a number keeps. If it is an id, put it in quotes.`, digits)
		}
	}
	var lines strings.Builder
	for i := 0; i < len(records) && !a.Failed(); i++ {
		if _, isRecord := records[i].(map[string]any); !isRecord {
			a.Errorf("rows", "Wrong type", `Item %d of "rows" is not a record. Name its column, as in { text = %.40s }.`, i+1, table.JSON(records[i]))
		}
		fmt.Fprintln(&lines, table.JSON(withExponents(records[i])))
	}
	return DatasetSource{Name: "the spec", Written: lines.String(), Digest: fmt.Sprintf("%x", sha256.Sum256([]byte(lines.String())))}, nil
}

// losesDigits reports whether a value is a whole number that would come back from a float64 as another.
func losesDigits(v cty.Value) bool {
	if v.Type() != cty.Number || v.IsNull() || !v.IsKnown() || !v.AsBigFloat().IsInt() {
		return false
	}
	x, accuracy := v.AsBigFloat().Float64()
	return accuracy != big.Exact && !math.IsInf(x, 0) && cty.MustParseNumberVal(fmt.Sprint(x)).AsBigFloat().Cmp(v.AsBigFloat()) != 0
}

// withExponents keeps a number such as 1e18 a number. Written out in digits, it would be read as an id, which is text.
func withExponents(v any) any {
	switch v := v.(type) {
	case float64:
		if math.Abs(v) >= 1<<53 {
			return json.Number(strconv.FormatFloat(v, 'e', -1, 64))
		}
	case []any:
		return table.Map(v, withExponents)
	case map[string]any:
		record := make(map[string]any, len(v))
		for name, field := range v {
			record[name] = withExponents(field)
		}
		return record
	}
	return v
}
