package ptxsim

import (
	"fmt"
)

// A TrapKind says which rule a kernel broke.
type TrapKind string

// The kinds of trap.
const (
	OutOfBounds   TrapKind = "out of bounds"
	Misaligned    TrapKind = "misaligned"
	Uninitialised TrapKind = "uninitialised"
	Race          TrapKind = "race"
	Divergence    TrapKind = "divergence"       // a barrier or .sync instruction that some of its threads never reach
	Undefined     TrapKind = "undefined"        // operands for which the ISA defines no result
	Runaway       TrapKind = "runaway"          // a block passed the instruction limit
	Requested     TrapKind = "trap instruction" // the kernel executed trap
)

// A Trap is the error of a launch in which a thread broke a rule.
type Trap struct {
	Kind          TrapKind
	Detail        string
	Kernel        string
	Line          int // of the PTX text, from 1
	Instruction   string
	Block, Thread [3]int
}

func (t *Trap) Error() string {
	return fmt.Sprintf("ptxsim: kernel %s, line %d, block %v, thread %v: %s: %s, in `%s`",
		t.Kernel, t.Line, t.Block, t.Thread, t.Kind, t.Detail, t.Instruction)
}

// trap abandons the block. cluster.run recovers the panic.
func (w *warp) trap(lane int, kind TrapKind, format string, args ...any) {
	b := w.block
	in := &b.kernel.code[w.pc]
	panic(&Trap{
		Kind: kind, Detail: fmt.Sprintf(format, args...),
		Kernel: b.kernel.name, Line: in.line, Instruction: in.text,
		Block: b.index(), Thread: coordinates(w.index*warpSize+lane, b.launch.Block),
	})
}
