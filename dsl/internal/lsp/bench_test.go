package lsp

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkShippedSpecs gives the mean time of each answer, for each spec whole and with a step half typed.
// A spec is checked in full only if its models' configs have been downloaded.
func BenchmarkShippedSpecs(b *testing.B) {
	specs, _ := filepath.Glob("../../../experiments/*.hcl")
	for _, path := range specs {
		b.Run(filepath.Base(path), func(b *testing.B) {
			e := newEditor(b)
			raw, err := os.ReadFile(path)
			e.check(err)
			e.dir, err = filepath.Abs(filepath.Dir(path))
			e.check(err)
			text, spent := string(raw), map[string]time.Duration{}
			e.open(filepath.Base(path), text)
			half := text[:strings.LastIndex(text, "row.")+len("row.")]
			timed := func(name string, do func()) {
				start := time.Now()
				do()
				spent[name] += time.Since(start)
			}
			for b.Loop() {
				for _, draft := range [][2]string{{"half", half}, {"whole", text}} {
					timed(draft[0]+"-diagnostics", func() { e.change(draft[1]) })
					for _, action := range []string{"completion", "hover", "definition"} {
						timed(draft[0]+"-"+action, func() { ask[any](e, action, positionOf(half, len(half))) })
					}
				}
			}
			for name, total := range spent {
				b.ReportMetric(total.Seconds()*1000/float64(b.N), name+"-ms")
			}
		})
	}
}
