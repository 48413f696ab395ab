package ptx

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"text/template"

	"lmx/kernels"
)

//go:embed *.ptx
var files embed.FS

// A Kernel is one variant of a PTX file. Kernels are comparable.
type Kernel interface {
	// Name is the entry's name, which no other variant has.
	Name() string
	// Threads is the size of a block.
	Threads() int
	// SharedBytes is how much dynamic shared memory a block needs.
	SharedBytes() int

	file() string
}

// macros are the templates that can be called as functions, with a list of arguments for data.
var macros = []string{
	"load", "store", "element", "advance", "divide", "reduce", "reduceBlock", "scan", "firstLane", "exp", "log", "tanh",
	"fetch", "activation", "gate", "gain", "swizzle", "locateRow", "copySlab", "widen", "visible", "locate", "fold", "park", "embeddings",
	"scramble", "maskRow", "maskFactor", "sink", "addSink", "findExpert", "packedColumn", "gather", "loadExperts",
	"magnitudes", "loadCode", "loadInt4", "weightRow",
}

var templates = sync.OnceValue(func() *template.Template {
	root := template.New("")
	functions := template.FuncMap{
		"target":   func() string { return targetMark },
		"await":    func() string { return await },
		"onHopper": func() string { return hopperMark },
		"prologue": func() string { return prologueMark },

		"f32":             func() kernels.DType { return kernels.F32 },
		"pageSize":        func() int { return kernels.PageSize },
		"maxHeadDim":      func() int { return kernels.MaxHeadDim },
		"segment":         func() int { return kernels.SegmentKeys },
		"batch":           func() int { return loadsInFlight },
		"blockScaleShift": func() int { return kernels.BlockScaleShift },
		"blockScaleBias":  func() int { return kernels.BlockScaleBias },
		"int4Bytes":       int4Bytes,
		"log2e":           func() string { return "1.4426950408889634" },
		"minusInfinity":   func() string { return "0fFF800000" },
		"lowestFloat":     func() string { return "0fFF7FFFFF" },

		"add": func(a, b int) int { return a + b },
		"sub": func(a, b int) int { return a - b },
		"div": func(a, b int) int { return a / b },
		"mod": func(a, b int) int { return a % b },
		"mul": product,

		"reciprocal":   Reciprocal,
		"isPowerOfTwo": isPowerOfTwo,

		"doublings": doublings,
		"regs":      numbered,
		"list":      list,
		"arguments": func(values ...any) []any { return values },
		"fragment":  fragment,
		"guard":     guard,
	}
	for _, name := range macros {
		functions[name] = func(arguments ...any) (string, error) {
			var text strings.Builder
			err := root.ExecuteTemplate(&text, name, arguments)
			return text.String(), err
		}
	}
	return template.Must(root.Funcs(functions).ParseFS(files, "*.ptx"))
})

// loadsInFlight is how many elements of a long row a thread asks for before it uses the first.
const loadsInFlight = 8

// A Target is an instruction set.
type Target string

// The targets. Code for SM80 also runs on every later card.
const (
	SM80 Target = ".version 7.1\n.target sm_80"
	SM90 Target = ".version 8.0\n.target sm_90a"
)

// Render returns a kernel's PTX.
func Render(k Kernel, target Target) (string, error) {
	var text strings.Builder
	if err := templates().ExecuteTemplate(&text, k.file(), k); err != nil {
		return "", fmt.Errorf("rendering %s: %w", k.Name(), err)
	}
	signature, body, _ := strings.Cut(text.String(), prologueMark)
	if !strings.Contains(body, await) {
		body = release + wait + body
	}
	marks := strings.NewReplacer(targetMark, string(target)+"\n.address_size 64", hopperMark, map[Target]string{SM80: "//"}[target])
	return stripComments(marks.Replace(signature + prologue(signature) + body)), nil
}

const (
	targetMark, prologueMark, hopperMark = "<target>", "<prologue>", "<hopper>"

	release = hopperMark + "griddepcontrol.launch_dependents;\n"
	wait    = hopperMark + "griddepcontrol.wait;\n"
	await   = wait + release
)

var parameter = regexp.MustCompile(`\.param (\.[usf]\d+) (\w+)`)

func prologue(signature string) string {
	var text strings.Builder
	text.WriteString(`
    .reg .b32 %thread, %warp, %lane, %word<2>, %quotient, %remainder;
    .reg .b16 %half<4>;
    .reg .f32 %tmp<3>;
    .reg .pred %test, %short;
    mov.u32 %thread, %tid.x;
    shr.u32 %warp, %thread, 5;
    and.b32 %lane, %thread, 31;
`)
	for _, match := range parameter.FindAllStringSubmatch(signature, -1) {
		fmt.Fprintf(&text, "    .reg %[1]s %%%[2]s;\n    ld.param%[1]s %%%[2]s, [%[2]s];\n", match[1], match[2])
	}
	return text.String()
}

// stripComments leaves only the code, because the assembler refuses anything but ASCII even in a comment.
func stripComments(source string) string {
	var text strings.Builder
	for line := range strings.Lines(source) {
		code, _, _ := strings.Cut(line, "//")
		if code = strings.TrimRight(code, " \r\n"); code != "" {
			text.WriteString(code + "\n")
		}
	}
	return text.String()
}

// Digest changes whenever a kernel's text does.
var Digest = sync.OnceValue(func() string {
	hash := sha256.New()
	entries, _ := files.ReadDir(".") // embedded files cannot fail to be read
	for _, entry := range entries {
		text, _ := files.ReadFile(entry.Name())
		hash.Write(text)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
})
