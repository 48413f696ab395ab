package ptxsim

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"lmx/verify/ptxsim/internal/floats"

	"lmx/verify/ptxsim/internal/syntax"
)

// A decoder turns statements into instructions. An opcode's function takes the modifiers and operands that it
// understands, and whatever is left over is an error, so nothing is ever ignored by accident.
type decoder struct {
	kernel    *Kernel
	allocated map[registerKey]register
	placed    map[*syntax.Symbol]uint64 // the addresses of shared variables

	statement *syntax.Statement
	opcode    string
	modifiers []string
	operands  []syntax.Operand
	in        instruction

	fences bool // the access is also a fence that reaches other blocks
}

type registerKey struct {
	declaration *syntax.Symbol
	name        string
}

func (d *decoder) decode(s *syntax.Statement) instruction {
	words := strings.Split(s.Opcode, ".")
	d.statement, d.opcode, d.modifiers, d.operands = s, words[0], words[1:], s.Operands
	d.in = instruction{line: s.Line, text: s.Text, guard: condition{register: noRegister}}
	if s.Guard != nil {
		d.in.guard = d.conditionOf(*s.Guard)
		d.in.reads = nil
	}
	decode := opcodes[d.opcode]
	if decode == nil {
		d.refuse("unknown instruction %s", d.opcode)
	}
	d.fences = false
	d.in.execute = decode(d)
	if d.fences {
		d.in.execute = thenFence(d.in.execute)
	}
	if len(d.modifiers) > 0 {
		d.refuse("unsupported modifier .%s", d.modifiers[0])
	}
	if len(d.operands) > 0 {
		d.refuse("too many operands")
	}
	// Constants and special registers always have values.
	d.in.reads = slices.DeleteFunc(d.in.reads, func(r register) bool { return d.kernel.writtenAtStart[r] != 0 })
	return d.in
}

func (d *decoder) refuse(format string, args ...any) {
	syntax.Refuse(d.statement.Line, "%s, in `%s`", fmt.Sprintf(format, args...), d.statement.Text)
}

func (d *decoder) needsHopper() {
	if !d.kernel.hopper {
		d.refuse("this needs the target sm_90")
	}
}

// optional takes the first modifier that is one of the space-separated choices, or returns "".
func (d *decoder) optional(choices string) string {
	for i, modifier := range d.modifiers {
		for choice := range strings.FieldsSeq(choices) {
			if choice == modifier {
				d.modifiers = slices.Delete(d.modifiers, i, i+1)
				return modifier
			}
		}
	}
	return ""
}

func (d *decoder) flag(modifier string) bool { return d.optional(modifier) != "" }

func (d *decoder) required(choices string) string {
	modifier := d.optional(choices)
	if modifier == "" {
		d.refuse("unsupported form: expected .%s", strings.ReplaceAll(choices, " ", " or ."))
	}
	return modifier
}

func (d *decoder) dataType(choices string) syntax.DataType {
	return syntax.DataTypes[d.required(choices)]
}

func (d *decoder) next() syntax.Operand {
	if len(d.operands) == 0 {
		d.refuse("too few operands")
	}
	o := d.operands[0]
	d.operands = d.operands[1:]
	return o
}

// list takes a braced list of n operands. One operand may go with or without braces.
func (d *decoder) list(n int) []syntax.Operand {
	o := d.next()
	if o.Kind != syntax.ListOperand {
		o.Elements = []syntax.Operand{o}
	}
	if len(o.Elements) != n {
		d.refuse("expected a list of %d operands, found %d", n, len(o.Elements))
	}
	return o.Elements
}

func (d *decoder) immediate() uint64 {
	o := d.next()
	if o.Kind != syntax.IntegerOperand {
		d.refuse("expected a constant")
	}
	return o.Value
}

func (d *decoder) symbol(name string, kind syntax.SymbolKind) *syntax.Symbol {
	if s := d.statement.Scope.LookUp(name); s != nil && s.Kind == kind {
		return s
	}
	return nil
}

// variable resolves a declared register of the type's width.
func (d *decoder) variable(o syntax.Operand, t syntax.DataType) register {
	s := d.symbol(o.Name, syntax.RegisterSymbol)
	switch {
	case o.Kind != syntax.NameOperand:
		d.refuse("expected a register")
	case s == nil:
		d.refuse("%s is not a declared register", o.Name)
	case o.Value != 0 || o.Negated:
		d.refuse("register %s cannot be modified here", o.Name)
	case s.Type.Bits != t.Bits:
		d.refuse("register %s is .%s, and the operand needs %d bits", o.Name, s.Type.Name, t.Bits)
	}
	key := registerKey{s, o.Name}
	r, ok := d.allocated[key]
	if !ok {
		r = d.kernel.newRegister(o.Name, 0)
		d.allocated[key] = r
	}
	return r
}

// widened returns t at the width of the operand's register, if that is wider: ld, st and cvt allow it.
func (d *decoder) widened(o syntax.Operand, t syntax.DataType) syntax.DataType {
	if s := d.symbol(o.Name, syntax.RegisterSymbol); s != nil && s.Type.Bits > t.Bits {
		return t.WithBits(s.Type.Bits)
	}
	return t
}

func (d *decoder) destination(t syntax.DataType) register { return d.destinationOf(d.list(1)[0], t) }
func (d *decoder) source(t syntax.DataType) register      { return d.sourceOf(d.list(1)[0], t) }

func (d *decoder) destinationOf(o syntax.Operand, t syntax.DataType) register {
	if o.Kind == syntax.NameOperand && o.Name == "_" {
		return d.kernel.newRegister("_", 0)
	}
	r := d.variable(o, t)
	d.in.writes = append(d.in.writes, r)
	return r
}

func (d *decoder) sourceOf(o syntax.Operand, t syntax.DataType) register {
	r := d.uncheckedSource(o, t)
	d.in.reads = append(d.in.reads, r)
	return r
}

// uncheckedSource is for an instruction that itself checks which lanes of the operand need values.
func (d *decoder) uncheckedSource(o syntax.Operand, t syntax.DataType) register {
	k := d.kernel
	switch {
	case o.Kind == syntax.IntegerOperand && t.Class == 'f':
		d.refuse("an integer constant where a .%s is needed", t.Name)
	case o.Kind == syntax.IntegerOperand:
		return k.constant(o.Value & t.Mask())
	case o.Kind == syntax.FloatOperand:
		return k.constant(d.floatConstant(o, t))
	case o.Kind == syntax.NameOperand && d.symbol(o.Name, syntax.SharedSymbol) != nil:
		return k.constant((d.sharedAddress(d.symbol(o.Name, syntax.SharedSymbol), o.Name) + o.Value) & t.Mask())
	case o.Kind == syntax.NameOperand && d.symbol(o.Name, syntax.MapSymbol) != nil:
		return k.constant(uint64(mapBase + syntax.MapBytes*d.symbol(o.Name, syntax.MapSymbol).Index))
	case o.Kind == syntax.NameOperand && specialRegisters[o.Name] != nil && d.symbol(o.Name, syntax.RegisterSymbol) == nil:
		return d.specialRegister(o.Name)
	}
	return d.variable(o, t)
}

func (d *decoder) floatConstant(o syntax.Operand, t syntax.DataType) uint64 {
	switch {
	case t.Class != 'f' && t.Class != 'b' || t.Bits < 32 || t.Packed():
		d.refuse("a floating-point constant where a .%s is needed", t.Name)
	case o.Single && t.Bits == 64:
		return math.Float64bits(floats.Single.Value(o.Value))
	case !o.Single && t.Bits == 32:
		return floats.Single.Round(math.Float64frombits(o.Value), floats.NearestEven)
	}
	return o.Value
}

func (d *decoder) specialRegister(name string) register {
	k := d.kernel
	r, ok := d.allocated[registerKey{name: name}]
	if !ok {
		r = k.newRegister(name, allLanes)
		d.allocated[registerKey{name: name}] = r
		if s := (special{r, specialRegisters[name]}); strings.HasPrefix(name, "%ctaid") {
			k.blockSpecials = append(k.blockSpecials, s)
		} else {
			k.launchSpecials = append(k.launchSpecials, s)
		}
	}
	return r
}

func (d *decoder) sources(n int, t syntax.DataType) []register {
	registers := make([]register, n)
	for i, o := range d.list(n) {
		registers[i] = d.sourceOf(o, t)
	}
	return registers
}

func (d *decoder) destinations(n int, t syntax.DataType) []register {
	registers := make([]register, n)
	for i, o := range d.list(n) {
		registers[i] = d.destinationOf(o, t)
	}
	return registers
}

func (d *decoder) condition() condition { return d.conditionOf(d.next()) }

func (d *decoder) conditionOf(o syntax.Operand) condition {
	var c condition
	if o.Negated {
		c.invert, o.Negated = allLanes, false
	}
	if o.Kind == syntax.IntegerOperand {
		o.Value = min(o.Value, 1)
	}
	c.register = d.sourceOf(o, syntax.PredType)
	return c
}

// A laneLoop computes all 32 lanes of d. Lanes that are switched off hold anything, so it must accept any input.
type laneLoop func(d, a, b, c *vector)

// compute decodes an instruction with one result and up to three sources.
func (d *decoder) compute(loop laneLoop, result syntax.DataType, sources ...syntax.DataType) execution {
	dst := d.destination(result)
	in := [3]register{dst, dst, dst}
	for i, t := range sources {
		in[i] = d.source(t)
	}
	return d.quickest(loop).on(dst, in[0], in[1], in[2])
}

func (d *decoder) quickest(loop laneLoop) laneLoop {
	if quick := quickLoops[d.statement.Opcode]; quick != nil {
		return quick
	}
	return loop
}

func (loop laneLoop) on(dst, a, b, c register) execution {
	return func(w *warp, mask laneMask) {
		loop(w.result(dst, mask), &w.values[a], &w.values[b], &w.values[c])
		w.commit(dst, mask)
	}
}

// A scalar computes one lane. It is shorter to write than a laneLoop and slower, and sees only active lanes.
type scalar func(a, b, c uint64) uint64

func (d *decoder) computeEach(f scalar, result syntax.DataType, sources ...syntax.DataType) execution {
	dst := d.destination(result)
	in := [3]register{dst, dst, dst}
	for i, t := range sources {
		in[i] = d.source(t)
	}
	return f.on(dst, in[0], in[1], in[2], result.Mask())
}

func (f scalar) on(dst, a, b, c register, keep uint64) execution {
	return func(w *warp, mask laneMask) {
		out, x, y, z := &w.values[dst], &w.values[a], &w.values[b], &w.values[c]
		for ; mask != 0; mask &= mask - 1 {
			lane := mask.first()
			out[lane] = f(x[lane], y[lane], z[lane]) & keep
		}
	}
}
