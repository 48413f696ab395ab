package cpu

import (
	"encoding/binary"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lmx/kernels"
	"lmx/kernels/cpu/internal/simd"
)

// With 127 in every block, both scales are 1, so small whole numbers make each sum exact. The extremes would overflow 16 bits.
func TestRoundedProductsOfEveryHeight(t *testing.T) {
	eachFormat(t, func(t *testing.T, l *simd.Level, format kernels.Format) {
		r := newRig(t, l, Options{Threads: 1})
		const outputs, depth = 35, 3 * kernels.BlockSize
		fill := func(values []float32) {
			for i := range values {
				if values[i] = kernels.I4Values[r.random.IntN(16)]; i%kernels.BlockSize < 4 {
					values[i] = -127
				}
			}
		}
		w := make([]float32, outputs*depth)
		fill(w)
		m := exactly(w, depth, kernels.F32)
		m.Format = format
		weight := r.load(m)
		for rows := 1; rows <= l.TileRows+1; rows++ {
			op := &kernels.MatMul{X: r.tensor(rows, depth), Out: r.tensor(rows, outputs), W: weight}
			x := elements[float32](&op.X, 0)[:rows*depth]
			fill(x)
			want := make([]float32, rows*outputs)
			for i := range want {
				for k := range depth {
					want[i] += x[i/outputs*depth+k] * w[i%outputs*depth+k]
				}
			}
			r.must(r.Run([]kernels.Op{op}))
			if got := elements[float32](&op.Out, 0)[:len(want)]; !slices.Equal(got, want) {
				t.Fatalf("%d rows: got %v, want %v", rows, got, want)
			}
		}
	})
}

func TestRoundingHidesNoDamage(t *testing.T) {
	eachFormat(t, func(t *testing.T, l *simd.Level, format kernels.Format) {
		r := newRig(t, l, Options{Threads: 1})
		m := r.matrix(kernels.F32, 2, 70)
		m.Format = format
		kernels.F32.Put(m.Parts[0].Data, 70+5, float32(math.NaN()))
		op := &kernels.MatMul{X: r.tensor(4, 70), Out: r.tensor(4, 2), W: r.load(m)}
		clear(floatRow(&op.X, 1))
		floatRow(&op.X, 2)[69], floatRow(&op.X, 3)[33] = math.Float32frombits(0x7fffffff), float32(math.Inf(-1))
		r.must(r.Run([]kernels.Op{op}))
		for i, value := range elements[float32](&op.Out, 0)[:8] {
			if isFinite := value-value == 0; isFinite != (i == 0 || i == 2) || i == 2 && value != 0 {
				t.Errorf("output %d of row %d is %v", i%2, i/2, value)
			}
		}
	})
}

// Go's assembler lacks two instructions, and a processor without them never runs their bytes. So a disassembler reads them back.
func TestEncodedInstructionsAreWhatTheirCommentsSay(t *testing.T) {
	if _, err := exec.LookPath("objdump"); err != nil || runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("needs GNU objdump for x86")
	}
	source, err := os.ReadFile("internal/simd/routines_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	var code []byte
	var want []string
	for _, match := range regexp.MustCompile(`// (VPDPBUSD|VDPBF16PS) (.*)\n((?:\s*(?:LONG|BYTE) .*\n)+)`).FindAllStringSubmatch(string(source), -1) {
		want = append(want, strings.ToLower(match[1])+" "+strings.NewReplacer("Y", "%ymm", "Z", "%zmm", " ", "").Replace(match[2]))
		for i, number := range regexp.MustCompile(`0x\w+`).FindAllString(match[3], -1) {
			value, _ := strconv.ParseUint(number, 0, 32)
			if code = binary.LittleEndian.AppendUint32(code, uint32(value)); i > 0 {
				code = code[:len(code)-3]
			}
		}
	}
	path := filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(path, code, 0o666); err != nil {
		t.Fatal(err)
	}
	listing, err := exec.Command("objdump", "-D", "-b", "binary", "-m", "i386:x86-64", path).Output()
	got := regexp.MustCompile(`(vpdpbusd|vdpbf16ps) \S+`).FindAllString(string(listing), -1)
	if err != nil || len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("%d instructions read back as %d others (%v)", len(want), len(got), err)
	}
}
