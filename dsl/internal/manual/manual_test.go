package manual

import (
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lmx/dsl/internal/graph"
	"lmx/dsl/internal/step"
)

var update = flag.Bool("update", false, "rewrite docs/reference/blocks.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../../docs/reference/blocks.md"
	if *update {
		if err := os.WriteFile(path, []byte(Reference()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(page), Reference()); diff != "" {
		t.Errorf("run `go test ./dsl/internal/manual -update` (-page +schemas):\n%s", diff)
	}
}

func TestEverythingIsDocumented(t *testing.T) {
	var check func([]*step.Schema)
	check = func(schemas []*step.Schema) {
		for _, schema := range schemas {
			if schema.Doc == "" {
				t.Errorf("block %s has no Doc", schema.Type)
			}
			for _, a := range schema.Attributes {
				if a.Doc == "" {
					t.Errorf("attribute %s of %s has no Doc", a.Name, schema.Type)
				}
			}
			check(schema.Blocks)
		}
	}
	check(graph.Schemas)
}
