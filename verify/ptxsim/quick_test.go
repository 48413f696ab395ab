package ptxsim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"lmx/verify/ptxsim/internal/floats"
)

func TestQuickFusionHasTheSameBits(t *testing.T) {
	random, quick := rand.New(rand.NewPCG(1, 2)), 0
	for trial := range 20_000 {
		format, core := []*floats.Format{floats.Half, floats.Brain}[trial%2], []tensorCore{ampereCore, hopperCore}[trial/2%2]
		centre, spread := random.IntN(2*format.Bias+20)/2-format.Bias/2-10, 1+random.IntN(20)
		draw := func(centre int) float64 {
			return math.Ldexp(random.NormFloat64()*float64(min(1, random.IntN(8))), centre+random.IntN(spread))
		}
		var operands tile
		var want [8]float32
		for column := range want {
			want[column] = float32(draw(2 * centre))
			for k := range core.group {
				operands.a[0][k] = factorTables[format]()[format.Round(draw(centre), floats.NearestEven)]
				operands.b[k].set(column, factorTables[format]()[format.Round(draw(centre), floats.NearestEven)])
			}
		}
		a, b, got := operands.a[0][:core.group], operands.b[:core.group], want
		if fuseQuickly(&got, a, b, core.bits) {
			fuse(&want, a, b, core.bits)
			quick++
		}
		for column := range got {
			if math.Float32bits(got[column]) != math.Float32bits(want[column]) {
				t.Fatalf("trial %d: got %x, want %x", trial, got, want)
			}
		}
	}
	if quick == 0 {
		t.Skip("this processor has no quick routine")
	}
}

func TestQuickLoopsHaveTheSameBits(t *testing.T) {
	quick, random := quickLoops, rand.New(rand.NewPCG(3, 4))
	defer func() { quickLoops = quick }()
	edges := []uint64{0, 1, 31, 32, 33, 0x007fffff, 0x3f800800, 0x7f7fffff, 0x7f800000, 0x7fc00001, 0x80000000, 0xff800000, 0xffffffff}
	for opcode := range quick {
		sources, result := 32, 32
		if strings.HasSuffix(opcode, "64") {
			sources, result = 64, 64
		} else if strings.Contains(opcode, "wide") {
			result = 64
		}
		operands := "%d, %a, %b"
		if strings.HasPrefix(opcode, "mad") || strings.HasPrefix(opcode, "fma") {
			operands += ", %c"
		}
		var warps []*warp
		for _, quickLoops = range []map[string]laneLoop{quick, nil} {
			k, err := Compile(fmt.Sprintf(".entry k() { .reg .b%d %%a, %%b; .reg .b%d %%c, %%d; %s %s; }", sources, result, opcode, operands), "k")
			if err != nil {
				t.Fatal(err)
			}
			warps = append(warps, newWarp(&block{kernel: k}, 0))
		}
		for range 200 {
			for _, r := range warps[0].block.kernel.code[0].reads {
				for lane := range warpSize {
					value := choose(random.IntN(2) == 0, edges[random.IntN(len(edges))], random.Uint64()>>(64-sources))
					warps[0].values[r][lane], warps[1].values[r][lane] = value, value
				}
			}
			for _, w := range warps {
				w.block.kernel.code[0].execute(w, allLanes)
			}
			if got, want := warps[0].values, warps[1].values; got[0] != want[0] {
				t.Fatalf("%s gives %x, want %x", opcode, got, want)
			}
		}
	}
}
