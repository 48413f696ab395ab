package hooks

import (
	"encoding/binary"
	"fmt"

	"lmx/runtime/tensor"
)

// The inputs of a formula that are not captures.
const (
	Own        = "x"              // the activations that an edit changes, or that a capture sees
	Position   = "token.position" // in the sequence
	ID         = "token.id"
	Counts     = "token.counts" // how often each token of the vocabulary has occurred, this one included
	Companions = "companion."   // and a name: its logits
)

// A Formula is an expression that a hook computes for each of its tokens.
type Formula struct {
	*tensor.Formula
	Reads []Read
	// Unseen is what an edit's own activations have for a key that its token does not see.
	Unseen float32
	// The token at the position From takes the place FirstToken along the formula's Tokens, and each of the next, up to TokenCount, the next.
	From, FirstToken, TokenCount int
}

// A Read is an input that is captured at the formula's own token, earlier in the pass.
type Read struct {
	Name string
	Capture
	Gradient bool // on a tape, it is the gradient that is read
}

// describe appends all that decides the formula's results.
func (f *Formula) describe(text []byte) []byte {
	if text = append(text, f.Digest[:]...); f.TokenCount > 1 {
		text = binary.AppendVarint(text, int64(f.From))
	}
	text = binary.AppendVarint(text, int64(f.FirstToken))
	for _, r := range f.Reads {
		text = fmt.Append(text, r.Name, r.Site, r.Layers, r.Parts, r.Columns)
	}
	return text
}

// LowestRead is the lowest layer that the formula reads, as Point.Depth counts, or else the last.
func (f *Formula) LowestRead(layers int) int {
	lowest := layers - 1
	for i := range f.Reads {
		lowest = min(lowest, f.Reads[i].Lowest(layers))
	}
	return lowest
}

// A Span is where some values lie among those that a pass captures.
type Span struct{ Start, End int }

// A Call is a formula at one token of a pass.
type Call struct {
	Formula       *Formula
	Row, Position int
	Reads         []Span
	Result        int // where a capture's value goes
}

// Token is the call's place along its formula's Tokens.
func (c *Call) Token() int {
	return c.Formula.FirstToken + max(0, min(c.Position-c.Formula.From, c.Formula.TokenCount-1))
}

// call asks for a formula's reads at a token.
func (t *Table) call(f *Formula, position, row, keys int) Call {
	call := Call{Formula: f, Row: row, Position: position}
	for i := range f.Reads {
		call.Reads = append(call.Reads, t.capture(&f.Reads[i].Capture, row, keys, !f.Reads[i].Gradient))
	}
	t.formulaBytes = max(t.formulaBytes, min(max(t.formulaBytes, f.SharedBytes)+f.CallBytes, f.ScratchBytes()))
	return call
}

// ChunkBytes is the scratch memory of the calls that run together, unless one alone takes more.
const ChunkBytes = 64 << 20

// ScratchBytes is the most that a formula takes at a time, however many tokens it has.
func (f *Formula) ScratchBytes() int64 { return f.SharedBytes + max(f.CallBytes, ChunkBytes) }

// FormulaBytes bounds the scratch memory that the table's formulas take at a time.
func (t *Table) FormulaBytes() int64 { return t.formulaBytes }

// Set is the call that an entry is part of.
func (t *Table) Set(e Entry) *Call { return &t.sets[e.Call-1] }

// HasSets reports whether any edit is a formula.
func (t *Table) HasSets() bool { return t != nil && len(t.sets) > 0 }

// Values lists the calls of the captures that have a formula. They run once all else has been captured.
func (t *Table) Values() []Call {
	if t == nil {
		return nil
	}
	return t.values
}

// nextStage is the even stage that follows a row's edits so far.
func (e *Entries) nextStage(row int) int32 {
	if row < len(e.stages) {
		return e.stages[row]
	}
	return 0
}

// set enters an edit that is a formula. Its entries say where each run of its columns lies in the formula's x and result.
func (t *Table) set(e *Edit, position, row, keys int) {
	t.sets = append(t.sets, t.call(e.Formula, position, row, keys))
	entries, overKeys := &t.layers(e.Site, e.Layer)[e.Layer], e.Site.OverKeys()
	stage := entries.nextStage(row) + 1
	entries.stages = append(entries.stages, make([]int32, max(0, row+1-len(entries.stages)))...)
	entries.stages[row] = stage + 1
	for i, part := range e.Parts {
		vector := i * e.Formula.Shape.Elements() / len(e.Parts)
		for _, run := range e.Columns.Runs() {
			if entry := locate(overKeys, row, part, e.Width, keys, run); entry.Width > 0 {
				entry.Vector, entry.Stage, entry.Call = vector, stage, int32(len(t.sets))
				entries.Edits, vector = append(entries.Edits, entry), vector+entry.Width
			}
		}
	}
}

// Formulas lists those of a sequence's hooks.
func Formulas(edits []Edit, captures []Capture) (formulas []*Formula) {
	for i := range edits {
		if f := edits[i].Formula; f != nil {
			formulas = append(formulas, f)
		}
	}
	for i := range captures {
		if f := captures[i].Value; f != nil {
			formulas = append(formulas, f)
		}
	}
	return formulas
}
