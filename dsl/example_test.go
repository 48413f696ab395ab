package dsl_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"lmx/dsl"
)

func ExampleApply() {
	dir, err := os.MkdirTemp("", "lmx")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	result, err := dsl.Apply(context.Background(), "testdata/squares.hcl", dsl.Options{
		Vars:     map[string]string{"limit": "4"},
		OutDir:   filepath.Join(dir, "results"),
		CacheDir: filepath.Join(dir, "cache"),
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, output := range result.Outputs {
		fmt.Println(output.Name, output.Value)
	}
	// Output: mean_square 3.5
}
