package lang

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"lmx/internal/table"
)

type failer interface{ Fatalf(string, ...any) }

func parsed(t failer, source string) hcl.Expression {
	expr, diags := ParseExpression([]byte(source), "test")
	if diags.HasErrors() {
		t.Fatalf("%s: %v", source, diags)
	}
	return expr
}

func valueOf(t failer, source string) any {
	v, diags := Evaluate(parsed(t, source), NewScope(nil))
	plain, err := FromCty(v)
	if diags.HasErrors() || err != nil {
		t.Fatalf("%s: %v %v", source, diags, err)
	}
	return plain
}

func tableOf(t *testing.T, rows ...map[string]any) *table.Table {
	var rowType table.Type
	ids := make([]string, len(rows))
	for i, row := range rows {
		var err error
		if rowType, err = rowType.Widen(row); err != nil {
			t.Fatal(err)
		}
		ids[i] = table.JSON(i)
	}
	return table.FromRecords(ids, rowType.Fields, rows)
}

// column evaluates an expression for each row of a table, which it may also refer to as t.
func column(t *testing.T, scope *hcl.EvalContext, over *table.Table, source string) ([]any, error) {
	scope = scope.NewChild()
	scope.Variables = map[string]cty.Value{"t": TableValue(over)}
	e, diags := NewRowExpr("x", parsed(t, source), scope, over, Any)
	if diags.HasErrors() {
		return nil, diags
	}
	return e.Values()
}

func TestFunctionsSeeTextAsItIs(t *testing.T) {
	const (
		hindi   = "\u095b\u0930\u093e"             // ज़रा, whose first letter NFC splits
		bengali = "\u09ac\u09be\u09dc\u09c7\u09be" // with ড়, which NFC splits, and two vowel signs that it joins
		korean  = "\u1112\u1161\u11ab"             // 한, as macOS names a file
		accent  = "e\u0301"
	)
	names := strings.NewReplacer("HI", hindi, "BN", bengali, "KO", korean, "AC", accent)
	for source, want := range map[string]any{
		`"${"e"}${"\u0301"} HI BN KO"`:                                "AC HI BN KO",
		`"%{for x in ["HI", "KO"]}${x}%{if true}BN%{endif}%{endfor}"`: "HIBNKOBN",
		"<<-END\n    HI\n      KO\\u0301\n    END\n":                  "HI\n  KO\\u0301\n",
		`true ? "BN" : 1`:                                      "BN",
		`"AC" == "\u00e9"`:                                     false,
		`normalize("AC KO", "NFC")`:                            "\u00e9 \ud55c",
		`{ "AC" = 1, "\u00e9" = 2 }`:                           map[string]any{accent: 1.0, "\u00e9": 2.0},
		`[{ HI = 1 }.HI, { KO = 2 }["KO"], { ("BN") = 3 }.BN]`: []any{1.0, 2.0, 3.0},
		`keys({ for k in ["\u0915\u0950", "\u0915\u094d", "\u0915\u094c"] : k => 1 })`: []any{"\u0915\u094c", "\u0915\u094d", "\u0915\u0950"},
		`upper("AC")`:                    "E\u0301",
		`[length("KOKO"), length("AC")]`: []any{2.0, 1.0},
		`[substr("aKOb", 1, 1), substr("aKOb", -2, -1), substr("ab", 5, 1)]`:  []any{korean, korean + "b", ""},
		`replace("AC", "\u02ff", "x")`:                                        "AC",
		`split("\u0301", "ACs")`:                                              []any{"e", "s"},
		`join("\u0301", ["e", "a"])`:                                          "ACa",
		`trimsuffix("AC", "\u0301")`:                                          "e",
		`[strcontains("\u0915\u094d", "\u094c"), endswith("KO", "\u11ab")]`:   []any{false, true},
		`regex("^(\\p{Devanagari}+) (x)?", "HI KO")`:                          []any{hindi, nil},
		`regexall("(?P<mark>[\u0300-\u0302])", "AC")`:                         []any{map[string]any{"mark": "\u0301"}},
		`regexreplace("AC BN", "(\\S+) (\\S+)", "$2$1")`:                      "BNAC",
		`format("%s\u0301|%-3s|%.1s|%q", "e", "KO", "ACAC", "HI")`:            `AC|KO  |AC|"HI"`,
		`formatlist("%2s", ["AC", "x"])`:                                      []any{" " + accent, " x"},
		`jsonencode({ "HI" = "KO" })`:                                         `{"HI":"KO"}`,
		`jsondecode("{\"e\\u0301\": [\"\\ud834\\udd5e\\\\u0301 BN\", NaN]}")`: map[string]any{accent: []any{"\U0001d15e\\u0301 " + bengali, nil}},
		`words("HI KO")`:                   []any{hindi, korean},
		`distinct(["AC", "\u00e9", "AC"])`: []any{accent, "\u00e9"},
	} {
		if text, isText := want.(string); isText {
			want = names.Replace(text)
		}
		if got := valueOf(t, names.Replace(source)); !cmp.Equal(got, want) {
			t.Errorf("%s is %+q, want %+q", source, got, want)
		}
	}
}

func TestCollections(t *testing.T) {
	for source, want := range map[string]string{
		`sort([10, 9, -1.5])`:                                                           `[-1.5,9,10]`,
		`[sort(["b", "a"]), sort([]), distinct([])]`:                                    `[["a","b"],[],[]]`,
		`distinct([[1], [1, 2], [2, 1], [1], []])`:                                      `[[1],[1,2],[2,1],[]]`,
		`[for x in [0, 0.1, 2, null] : contains([-0, 1 / 10, "a", null], x)]`:           `[true,true,false,true]`,
		`[toset([1, 2]) == [2, 1, 2], [1, 2] == [2, 1], [1, "a"] == [1, "a"]]`:          `[true,false,true]`,
		`[for i in [-1, 4] : element(["a", "b", "c"], i)]`:                              `["c","b"]`,
		`[for i in [0, 2] : slice(tolist([1, 2]), i, 2)]`:                               `[[1,2],[]]`,
		`[for k in ["a", "b"] : [lookup({ a = 1 }, k, 0), lookup({ a = 1 }, k, null)]]`: `[[1,1],[0,null]]`,
		`choice(["a", "b", "c"], 7) == shuffle(["a", "b", "c"], 7)[0]`:                  `true`,
		`max([1, 3, 2]...)`: `3`,
	} {
		if got := table.JSON(valueOf(t, source)); got != want {
			t.Errorf("%s is %s, want %s", source, got, want)
		}
	}
}

func TestTypeFaultsAreFoundBeforeAnyRow(t *testing.T) {
	over := tableOf(t, map[string]any{"s": "1", "n": 1.0, "b": true, "l": []any{"a"}, "o": map[string]any{"text": "a"}}).Outline()
	for source, want := range map[string]string{
		`row.s == 1`:                                  "compares text with a number; convert one of them with tonumber()",
		`row.n != "1"`:                                "compares a number with text",
		`row.s < 1`:                                   "compares text with a number",
		`row.b == 1`:                                  "compares a bool with a number",
		`row.o == "a"`:                                "name one of the object's attributes",
		`row.l == "a"`:                                "use contains()",
		`row.l == [1]`:                                "compares text with a number",
		`row.o == { text = 1 }`:                       "compares text with a number",
		`row.b && row.s == 1`:                         "compares text with a number",
		`[for x in row.l : x if x == 1]`:              "compares text with a number",
		`contains([1, 2], row.s)`:                     "compares a number with text",
		`contains(row.l, 1)`:                          "compares text with a number",
		`contains(row.s, "1")`:                        "strcontains()",
		`contains([for x in row.l : x], 1)`:           "compares text with a number",
		`sort([row.s, row.n])`:                        "sort() compares text with a number",
		`distinct([1, "1"])`:                          "distinct() compares a number with text",
		`setintersection(row.l, [1])`:                 "setintersection() compares text with a number",
		`lookup(t, { s = row.n })`:                    "must be a string, not a number; convert",
		`rows(t, zipmap(tolist(["s"]), tolist([1])))`: "must be a string, not a number",
		`"a ${row.l}"`:                                "A template takes a string, number or bool, not a list of string",
		`"a ${[for x in row.l : x]}"`:                 "A template takes",
		`"%{for x in row.l}${row.o}%{endfor}"`:        "A template takes",
		`format("%s", row.l)`:                         "string required",
		`format("%s %s", row.s)`:                      "not enough arguments",
		`upper([for x in row.l : x])`:                 "string required",
		`row.n ? 1 : 2`:                               "A condition must be a bool",
		`[for x in row.l : x if length(x)]`:           "A condition must be a bool",
		`length(row.n)`:                               "a number has no length",
		`regexreplace(row.s, "(", "")`:                "missing closing )",
	} {
		_, err := column(t, NewScope(nil), over, source)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want an error with %q", source, err, want)
		}
	}
	for _, source := range []string{
		`row.s == null`, `tonumber(row.s) == 1`, `row.l == []`, `contains([1, "a"], row.s)`, `try(row.s == 1, false)`,
		`false && row.s == 1`, `true ? 1 : "${row.l}!"`, `row.b ? [for x in row.l : { a = x }] : []`,
		`format("%d %t %v", row.s, row.b, row.l)`, `"%{for x in row.l}${x}%{endfor}"`,
	} {
		if _, err := column(t, NewScope(nil), over, source); err != nil {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestAnObjectHasOnlyItsOwnKeys(t *testing.T) {
	type object = map[string]any
	over := tableOf(t,
		object{"m": object{"a": 1.0, "note": "x"}, "l": []any{object{"p": 1.0}, object{"q": "y"}}},
		object{"m": object{"b": 2.0, "note": nil}, "l": []any{}})
	for source, want := range map[string]string{
		`keys(row.m)`:                        `[["a","note"],["b","note"]]`,
		`[for k, v in row.m : k]`:            `[["a","note"],["b","note"]]`,
		`[length(row.m), jsonencode(row.l)]`: `[[2,"[{\"p\":1},{\"q\":\"y\"}]"],[2,"[]"]]`,
		`[row.m.a, row.m["b"], row.m[lower("A")], length(row.m)]`: `[[1,null,1,2],[null,2,null,2]]`,
		`lookup(row.m, "a", 0)`:                                   `[1,0]`,
		`[row.l[*].p, [for x in row.l : x.q]]`:                    `[[[1,null],[null,"y"]],[[],[]]]`,
		`[for x in shuffle(row.l, 1) : length(x)]`:                `[[1,1],[]]`,
		`merge(row.m, { c = 3 })`:                                 `[{"a":1,"c":3,"note":"x"},{"b":2,"c":3,"note":null}]`,
		`merge(row.m, { c = 3 }).a`:                               `[1,null]`,
		`row.m.a == null ? { a = 0 } : row.m`:                     `[{"a":1,"note":"x"},{"a":0}]`,
		`row.m == { a = 1, note = "x" }`:                          `[true,false]`,
		`rows(t)[*].m.b`:                                          `[[null,2],[null,2]]`,
		`keys(lookup(t, { row_id = row.row_id }).m)`:              `[["a","note"],["b","note"]]`,
		`length(distinct(rows(t)[*].m))`:                          `[2,2]`,
	} {
		got, err := column(t, NewScope(nil), over, source)
		if err != nil || table.JSON(got) != want {
			t.Errorf("%s is %s (%v), want %s", source, table.JSON(got), err, want)
		}
	}
	if _, err := column(t, NewScope(nil), over.Outline(), `row.m.nite`); err == nil || !strings.Contains(err.Error(), `Did you mean "note"?`) {
		t.Errorf("a key that no row has gives %v", err)
	}
}

// counting returns a scope in which tick(x) is x, and counts its calls.
func counting(t *testing.T, calls *int) *hcl.EvalContext {
	functionsByName["tick"] = ofKnown(listParams, function.StaticReturnType(cty.DynamicPseudoType),
		func(args []cty.Value) (cty.Value, error) {
			*calls++
			return args[0], nil
		})
	t.Cleanup(func() { delete(functionsByName, "tick") })
	return NewScope(nil)
}

func TestWhatDoesNotChangeIsComputedOnce(t *testing.T) {
	over := tableOf(t, map[string]any{"x": 1.0, "l": []any{1.0, 2.0}}, map[string]any{"x": 2.0, "l": []any{3.0}}, map[string]any{"x": 6.0, "l": []any{4.0, 5.0}})
	for _, c := range []struct {
		source, want string
		calls        int
	}{
		{`row.x - tick(mean(rows(t)[*].x))`, `[-2,-1,3]`, 1},
		{`[for y in row.l : y * tick(10)]`, `[[10,20],[30],[40,50]]`, 1},
		{`[for y in row.l : y * tick(row.x)]`, `[[1,2],[6],[24,30]]`, 3},
		{`[for y in row.l : [for z in [1, 2] : z * tick(y)]][0]`, `[[1,2],[3,6],[4,8]]`, 5},
		{`[for t in row.l : tick(t)]`, `[[1,2],[3],[4,5]]`, 5},
		{`[row.x, [[7, 8], [9, 10]][*][tick(0)]]`, `[[1,[7,9]],[2,[7,9]],[6,[7,9]]]`, 1},
		{`length(rows(t)) > 5 ? rows(t)[tick(5)].x : row.x`, `[1,2,6]`, 1},
	} {
		calls := 0
		got, err := column(t, counting(t, &calls), over, c.source)
		if err != nil || table.JSON(got) != c.want || calls != c.calls {
			t.Errorf("%s is %s (%v) after %d calls, want %s after %d", c.source, table.JSON(got), err, calls, c.want, c.calls)
		}
	}
}

func TestLongListsTakeLinearTime(t *testing.T) {
	rows := make([]map[string]any, 30_000)
	for i := range rows {
		rows[i] = map[string]any{"x": float64(i), "s": table.JSON(i / 2)}
	}
	over := tableOf(t, rows...)
	for source, last := range map[string]any{
		`row.x - mean([for r in rows(t) : r.x])`:                            14_999.5,
		`contains([for r in rows(t) : r.x], row.x + 1)`:                     false,
		`length(distinct([for r in rows(t) : r.s]))`:                        15_000.0,
		`lookup({ for r in rows(t) : r.x => r.s }, row.x, null)`:            "14999",
		`element(length(t) > 0 ? [for r in rows(t) : r.x] : [], row.x + 1)`: 0.0,
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // quadratic time is many minutes
		got, err := column(t, WithContext(ctx, NewScope(nil)), over, source)
		if cancel(); err != nil || got[len(got)-1] != last {
			t.Errorf("%s does not end in %v: %v", source, last, err)
		}
	}
}

func TestAnEvaluationStopsWithItsContext(t *testing.T) {
	const endless = `try([for a in range(N) : [for b in range(N) : sum([for c in range(N) : a * b * c])]], 0)`
	stopping := func() *hcl.EvalContext {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(500*time.Millisecond, cancel)
		return WithContext(ctx, NewScope(nil))
	}
	if _, diags := Evaluate(parsed(t, strings.ReplaceAll(endless, "N", "1000")), stopping()); !diags.HasErrors() {
		t.Error("an interrupted expression has a value")
	}
	_, err := column(t, stopping(), tableOf(t, map[string]any{"x": 1000.0}), strings.ReplaceAll(endless, "N", "row.x"))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the rows end with %v", err)
	}
}
