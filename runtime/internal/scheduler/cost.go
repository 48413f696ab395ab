package scheduler

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
)

const (
	// inputWeight is what a byte of a pass's inputs counts for against a step's limit. It keeps
	// them to an eighth of it, so that they fit in what the plan leaves them even as their buffer grows.
	inputWeight = 8
	entryBytes  = 4 * kernels.HookColumns
)

// A cost gives the device memory that the tokens from start up to end of a sequence add to a step of one stack.
type cost struct {
	stack    *nn.Stack
	rowBytes int64
	keys     int // the most that any token of the call attends to
}

func (c cost) covered(encoder bool, first, last, start, end int) int64 {
	if encoder == c.stack.Causal {
		return 0
	}
	return int64(max(0, min(last, end)-max(first, start)))
}

// weightsRowBytes holds one token's attention weights in one layer.
func (c cost) weightsRowBytes(keys int) int64 { return 4 * int64(c.stack.Heads.Queries) * int64(keys) }

// editInputs is the bytes that describe an edit of so many tokens.
func editInputs(e *hooks.Edit, tokens int64) int64 {
	entries := tokens * int64(len(e.Columns.Runs())) * entryBytes
	if e.Formula != nil {
		return 2 * int64(len(e.Parts)) * entries // there and back
	}
	if len(e.Vectors) == 0 {
		return entries
	}
	return entries + 4*min(tokens, int64(len(e.Vectors)))*int64(len(e.Vectors[len(e.Vectors)-1]))
}

func (c cost) ofTokens(edits []hooks.Edit, start, end int) int64 {
	var inputs, scratch, weightRows int64
	for i := range edits {
		e := &edits[i]
		tokens := c.covered(e.Encoder, e.First, e.End, start, end)
		inputs, scratch = inputs+editInputs(e, tokens), scratch+tokens*int64(max(1, len(e.Parts)))*c.stack.EditBytes(e.Site)+c.ofFormula(e.Formula, tokens, end)
		if e.Site.OverKeys() {
			weightRows = min(weightRows+tokens, int64(end-start))
		}
	}
	return int64(end-start)*c.rowBytes + scratch + inputWeight*inputs + weightRows*c.weightsRowBytes(c.keys)
}

func (c cost) ofCaptures(captures []hooks.Capture, start, end int) (bytes int64) {
	for i := range captures {
		capture := &captures[i]
		bytes += c.ofCapture(capture, c.covered(capture.Encoder, capture.First, capture.End, start, end), end)
	}
	return bytes
}

// ofFormula is what so many calls read and send, at tokens before end. The formula may be nil.
func (c cost) ofFormula(f *hooks.Formula, calls int64, end int) (bytes int64) {
	if f == nil || calls == 0 {
		return 0
	}
	for i := range f.Reads {
		bytes += c.ofCapture(&f.Reads[i].Capture, calls, end)
	}
	return bytes + inputWeight*(f.ConstantBytes+calls*(f.TokenBytes+4*int64(f.Inputs[hooks.Counts].Elements())))
}

func (c cost) ofCapture(capture *hooks.Capture, tokens int64, end int) (bytes int64) {
	if capture.Value != nil {
		return c.ofFormula(capture.Value, tokens, end) + tokens*int64(4*capture.Kept(0)+inputWeight*entryBytes)
	}
	width := capture.Width
	if capture.Site.OverKeys() {
		bytes += tokens * c.weightsRowBytes(c.keys)
		if width = c.keys; c.stack.Causal {
			width = end
		}
	}
	partBytes := 4*capture.Columns.Count(width) + inputWeight*entryBytes*len(capture.Columns.Runs())
	return bytes + tokens*int64(len(capture.EachPart()))*(int64(len(capture.Layers)*partBytes)+c.stack.HookBytes(capture.Site))
}

// ofDearestToken bounds the cost of any one of a decoder's first so many tokens.
func (c cost) ofDearestToken(edits []hooks.Edit, captures []hooks.Capture, length int) int64 {
	bytes := c.rowBytes + c.weightsRowBytes(c.keys)
	for i := range edits {
		bytes += inputWeight*editInputs(&edits[i], 1) + int64(max(1, len(edits[i].Parts)))*c.stack.EditBytes(edits[i].Site) + c.ofFormula(edits[i].Formula, 1, length)
	}
	for i := range captures {
		at := min(captures[i].End, length)
		bytes += c.ofCaptures(captures[i:i+1], at-1, at)
	}
	return bytes
}

// resultBytes is the host memory that the results of a sequence's captures take.
func resultBytes(captures []hooks.Capture, encoderLength, decoderLength int) (bytes int64) {
	for i := range captures {
		c, length := &captures[i], decoderLength
		if c.Encoder {
			length = encoderLength
		}
		tokens := max(0, min(c.End, length)-c.First)
		if c.FromEnd {
			tokens = min(tokens, 1)
		}
		bytes += 4 * int64(tokens) * int64(c.Kept(length))
	}
	return bytes
}
