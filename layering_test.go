package lmx_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A layer says what the packages under a folder may import of lmx. "x/..." is x and all beneath it.
// The first layer that matches a package is its own.
type layer struct {
	packages string
	imports  []string
}

const blocks = "dsl/internal/blocks"

func blockImports(kinds ...string) []string {
	imports := []string{"runtime", "runtime/tensor", "internal/...", "safetensors"}
	for _, name := range []string{"lang", "step", "sae", "tensorfile", "probefile"} {
		imports = append(imports, "dsl/internal/"+name)
	}
	for _, kind := range kinds {
		imports = append(imports, blocks+"/"+kind)
	}
	return imports
}

var layers = []layer{
	{"cmd/...", []string{"cmd/...", "dsl", "experiments", "verify", "runtime", "kernels/cpu", "internal/...", "safetensors"}},
	// A kind of block may use what all share, and the few others that it names.
	{blocks + "/tabular", blockImports()},
	{blocks + "/passes", blockImports("tabular")},
	{blocks + "/datasets", blockImports("tabular")},
	{blocks + "/presenting", blockImports("tabular")},
	{blocks + "/running", blockImports("tabular", "passes")},
	{blocks + "/fitting", blockImports("tabular", "passes", "datasets")},
	{blocks + "/tokensets", blockImports("tabular", "passes", "datasets")},
	{"dsl/...", []string{"dsl/...", "runtime", "runtime/tensor", "internal/...", "safetensors"}},
	{"internal/...", []string{"internal/...", "safetensors"}},

	{"verify/ptxsim/...", []string{"verify/ptxsim/..."}},
	{"verify/synthetic", []string{"safetensors"}},
	{"verify/gpucheck", []string{"kernels/...", "safetensors", "verify/synthetic"}},
	{"verify", []string{"runtime", "safetensors"}},

	// Only the top of the runtime chooses a back end. Models, nn and the scheduler see the Device interface alone.
	{"runtime", []string{"runtime/...", "kernels/...", "safetensors", "internal/atomicfile", "internal/hub", "internal/pyjson"}},
	{"runtime/tensor", []string{"kernels", "kernels/cpu"}}, // after a step, expressions run on the CPU
	{"runtime/...", []string{"runtime/internal/...", "runtime/tensor", "kernels", "safetensors", "internal/atomicfile", "internal/pyjson"}},

	{"kernels/cuda/driver", []string{"verify/ptxsim"}},
	{"kernels/...", []string{"kernels/..."}},
	{"safetensors/...", nil},
}

// homes names the only packages that may import some libraries.
var homes = map[string][]string{
	"github.com/hashicorp/hcl/...": {"dsl/...", "cmd/..."},
	"github.com/zclconf/...":       {"dsl/...", "cmd/..."},
	"github.com/sashabaranov/...":  {"internal/hosted"},
	"github.com/mumax/...":         {"kernels/cuda/driver"},
	"C":                            {"kernels/cuda/driver"},
}

func matches(pkg string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		root, deep := strings.CutSuffix(pattern, "/...")
		return pkg == root || deep && strings.HasPrefix(pkg, root+"/")
	})
}

func mayImport(pkg, imported string) bool {
	if own, isOurs := strings.CutPrefix(imported, "lmx/"); isOurs {
		at := slices.IndexFunc(layers, func(l layer) bool { return matches(pkg, l.packages) })
		return at >= 0 && matches(own, layers[at].imports...)
	}
	for library, packages := range homes {
		if matches(imported, library) {
			return matches(pkg, packages...)
		}
	}
	return true
}

// The files are parsed rather than built, so that every platform's and build tag's are seen. Tests may import anything.
func TestImportsPointOneWay(t *testing.T) {
	checked := 0
	err := filepath.WalkDir(".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && file != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return filepath.SkipDir
		case !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go"):
			return nil
		}
		positions := token.NewFileSet()
		source, err := parser.ParseFile(positions, file, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		pkg := path.Dir(filepath.ToSlash(file))
		for _, spec := range source.Imports {
			checked++
			if imported, _ := strconv.Unquote(spec.Path.Value); !mayImport(pkg, imported) {
				t.Errorf("%s: %s may not import %s", positions.Position(spec.Pos()), pkg, imported)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

func TestLayersRefuse(t *testing.T) {
	for _, wrong := range [][2]string{
		{"dsl", "lmx/cmd/lmx/internal/bench"},
		{"dsl/internal/blocks", "lmx/kernels"},
		{blocks + "/tabular", "lmx/" + blocks + "/passes"},
		{blocks + "/running", "lmx/" + blocks + "/fitting"},
		{"runtime", "lmx/dsl"},
		{"runtime", "lmx/verify"},
		{"runtime", "lmx/verify/ptxsim"},
		{"runtime/internal/models", "lmx/kernels/cpu"},
		{"runtime/internal/nn", "lmx/kernels/cuda"},
		{"kernels/cpu", "lmx/runtime"},
		{"kernels/cuda", "lmx/verify/ptxsim"},
		{"kernels/cuda", "github.com/mumax/3/cuda/cu"},
		{"verify", "lmx/dsl"},
		{"verify/gpucheck", "lmx/verify/ptxsim"},
		{"verify/ptxsim", "lmx/kernels/ptx"},
		{"internal/probe", "lmx/kernels"},
		{"internal/probe", "lmx/runtime"},
		{"internal/table", "github.com/hashicorp/hcl/v2"},
		{"internal/table", "github.com/zclconf/go-cty/cty"},
		{"safetensors", "lmx/kernels"},
		{"unlisted", "lmx/runtime"},
	} {
		if mayImport(wrong[0], wrong[1]) {
			t.Errorf("%s is allowed to import %s", wrong[0], wrong[1])
		}
	}
}
