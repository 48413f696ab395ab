package ptx

import (
	"fmt"

	"lmx/kernels"
)

// Map is map.ptx.
type Map struct{ staticShared }

func (Map) file() string { return "map.ptx" }
func (Map) Name() string { return "map" }
func (Map) Threads() int { return 256 }

// Views names the operands, in the order of the kernel's parameters.
func (Map) Views() []string { return []string{"out", "a", "b", "c"} }

// Functions has the code of each function with so many operands, by its label in the kernel.
func (Map) Functions(operands int) map[string]int {
	codes := map[string]int{}
	for f, label := range map[kernels.Scalar]string{
		kernels.Identity: "IDENTITY", kernels.FromInteger: "FROM_INTEGER", kernels.Floor: "FLOOR", kernels.Sqrt: "SQRT",
		kernels.Exp: "EXP", kernels.Log: "LOG", kernels.Logistic: "LOGISTIC", kernels.HyperbolicTangent: "TANH",
		kernels.Plus: "PLUS", kernels.Minus: "MINUS", kernels.Times: "TIMES", kernels.Over: "OVER", kernels.Greatest: "GREATEST", kernels.Least: "LEAST",
		kernels.Less: "LESS", kernels.AtMost: "AT_MOST", kernels.Equal: "EQUAL", kernels.Pick: "PICK",
	} {
		if f.Operands() == operands {
			codes[label] = int(f)
		}
	}
	return codes
}

// Arithmetic has the functions that are one instruction.
func (Map) Arithmetic() map[string]string {
	return map[string]string{"PLUS": "add.rn", "MINUS": "sub.rn", "TIMES": "mul.rn", "OVER": "div.rn", "GREATEST": "max.NaN", "LEAST": "min.NaN"}
}

// Comparisons has the functions that are one test.
func (Map) Comparisons() map[string]string {
	return map[string]string{"LESS": "lt", "AT_MOST": "le", "EQUAL": "eq"}
}

// Reduce is reduce.ptx.
type Reduce struct {
	staticShared
	Maximum bool
	Warps   int
}

func (Reduce) file() string   { return "reduce.ptx" }
func (k Reduce) Threads() int { return 32 * k.Warps }

func (k Reduce) Name() string {
	if k.Maximum {
		return fmt.Sprintf("reduce_maximum_%d", k.Threads())
	}
	return fmt.Sprintf("reduce_sum_%d", k.Threads())
}
