package engine

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lmx/dsl/internal/graph"
	"lmx/dsl/internal/step"
)

func apply(t *testing.T, source string, vars map[string]string) (dir string, outputs []Output, err error) {
	t.Helper()
	spec, err := Load(t.Context(), graph.Request{Path: "spec.hcl", Vars: vars, Sources: map[string][]byte{"spec.hcl": []byte(source)}})
	if err != nil {
		t.Fatal(err)
	}
	dir = filepath.Join(t.TempDir(), "out")
	outputs, err = spec.Apply(t.Context(), dir, step.Options{CacheDir: t.TempDir()}, nil)
	return dir, outputs, err
}

func TestFileNamesAreSafeAndDistinct(t *testing.T) {
	long := strings.Repeat("a", 64)
	seen := map[string]string{}
	for _, name := range []string{"a_b", "a/b", "a b", "A_b", "..", "__", "é", "è", long, long + "a", long + "b"} {
		file := fileName(name)
		if other, isTaken := seen[strings.ToLower(file)]; isTaken {
			t.Errorf("%q and %q are both %q", name, other, file)
		}
		if seen[strings.ToLower(file)] = name; strings.Trim(file, "abcdefghijklmnopqrstuvwxyz0123456789_-~") != "" || len(file) > 80 {
			t.Errorf("%q is %q", name, file)
		}
	}
	if got := fileName("layer-3_a"); got != "layer-3_a" {
		t.Errorf("a plain name became %q", got)
	}
}

const counting = `
variable "n" { default = 2 }
table "t" {
  for_each = { few = 1, many = var.n }
  cross    = { x = range(each.value) }
}
check "enough" {
  condition = length(table.t["many"]) > 2
  message   = "Too few."
}
output "rows" { value = { for key, t in table.t : key => length(t) } }
`

func TestAFailedCheckStillLeavesTheResults(t *testing.T) {
	dir, outputs, err := apply(t, counting, nil)
	if !errors.Is(err, graph.ErrCheck) || !strings.Contains(err.Error(), "Too few.") {
		t.Errorf("got the error %v", err)
	}
	if want := []Output{{Name: "rows", Value: map[string]any{"few": 1.0, "many": 2.0}}}; !reflect.DeepEqual(outputs, want) {
		t.Errorf("got %#v, want %#v", outputs, want)
	}
	for _, name := range []string{"tables/table.t@few.parquet", "tables/table.t@many.parquet", outputsFile, manifestFile} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
}

func TestADiffNamesOnlyWhatChanged(t *testing.T) {
	a, _, errA := apply(t, counting, map[string]string{"n": "3"})
	b, _, errB := apply(t, counting, map[string]string{"n": "4"})
	differences, err := Diff(a, b)
	if err = errors.Join(errA, errB, err); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, d := range differences {
		names = append(names, d.Name)
	}
	if want := []string{"var.n", `output.rows["many"]`, `table.t["many"]`}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
}

func TestAMistakeIsFoundBeforeAnythingIsWritten(t *testing.T) {
	for forEach, want := range map[string]string{
		`["a", "a"]`: `It has "a" twice`,
		`null`:       "It must be a map or a list of strings",
		`[for pair in setproduct(range(101), range(100)) : join("-", pair)]`: "the limit is 10000",
	} {
		dir, _, err := apply(t, "table \"t\" {\n for_each = "+forEach+"\n cross = { x = [1] }\n}", nil)
		if !errors.Is(err, graph.ErrSpec) || !strings.Contains(err.Error(), want) {
			t.Errorf("for_each = %s gives %v, want %q", forEach, err, want)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("for_each = %s left a folder", forEach)
		}
	}
}
