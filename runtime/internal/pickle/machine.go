package pickle

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// Limits that bound time and memory whatever a file holds. A tensor takes about 25 steps.
const (
	maxSteps     = 4 << 20
	maxTextBytes = 1024
)

var errTruncated = errors.New("it is truncated")

// The values of a pickle are nil, bool, int, string, and these.
type (
	tuple  []any
	list   struct{ items []any }
	dict   map[string]any // a checkpoint's other keys name nothing that is read
	opaque struct{}       // a float, a huge number, bytes or a long text: nothing that describes a tensor
)

// The opcodes that torch.save writes, under their names in Python's pickletools.
const (
	opMark            = '('
	opEmptyTuple      = ')'
	opStop            = '.'
	opBinBytes        = 'B'
	opShortBinBytes   = 'C'
	opBinFloat        = 'G'
	opBinInt          = 'J'
	opBinInt1         = 'K'
	opBinInt2         = 'M'
	opNone            = 'N'
	opBinPersID       = 'Q'
	opReduce          = 'R'
	opBinString       = 'T'
	opShortBinString  = 'U'
	opBinUnicode      = 'X'
	opEmptyList       = ']'
	opAppend          = 'a'
	opBuild           = 'b'
	opGlobal          = 'c'
	opAppends         = 'e'
	opBinGet          = 'h'
	opLongBinGet      = 'j'
	opBinPut          = 'q'
	opLongBinPut      = 'r'
	opSetItem         = 's'
	opTuple           = 't'
	opSetItems        = 'u'
	opEmptyDict       = '}'
	opProto           = 0x80
	opTuple1          = 0x85
	opTuple2          = 0x86
	opTuple3          = 0x87
	opNewTrue         = 0x88
	opNewFalse        = 0x89
	opLong1           = 0x8a
	opShortBinUnicode = 0x8c
	opStackGlobal     = 0x93
	opMemoize         = 0x94
	opFrame           = 0x95
)

// machine decodes the pickles that follow one another in input. After its first error, its methods return zero values.
type machine struct {
	input    []byte
	err      error
	steps    int
	storages map[string]*storage

	stack []any
	marks []int
	memo  map[int]any
}

func newMachine(input []byte) *machine {
	return &machine{input: input, storages: map[string]*storage{}}
}

// load decodes the next pickle.
func (m *machine) load() any {
	m.stack, m.marks, m.memo = nil, nil, map[int]any{}
	for m.spend(1) {
		op := m.unsigned(1)
		if op == opStop {
			return m.pop()
		}
		m.step(op)
	}
	return nil
}

func (m *machine) step(op int) {
	switch op {
	case opProto:
		m.take(1)
	case opFrame:
		m.take(8)
	case opMark:
		m.marks = append(m.marks, len(m.stack))

	case opNone:
		m.push(nil)
	case opNewTrue, opNewFalse:
		m.push(op == opNewTrue)
	case opBinInt1:
		m.push(m.unsigned(1))
	case opBinInt2:
		m.push(m.unsigned(2))
	case opBinInt:
		m.push(signed(m.take(4)))
	case opLong1:
		m.push(signed(m.take(m.unsigned(1))))
	case opBinFloat:
		m.skip(8)
	case opShortBinBytes:
		m.skip(m.unsigned(1))
	case opBinBytes:
		m.skip(m.unsigned(4))
	case opShortBinString, opShortBinUnicode:
		m.pushText(m.unsigned(1))
	case opBinString, opBinUnicode:
		m.pushText(m.unsigned(4))

	case opEmptyTuple:
		m.push(tuple{})
	case opTuple1, opTuple2, opTuple3:
		m.push(m.popLast(op - opTuple1 + 1))
	case opTuple:
		m.push(m.popToMark())
	case opEmptyList:
		m.push(&list{})
	case opAppend:
		m.appendItems(m.popLast(1))
	case opAppends:
		m.appendItems(m.popToMark())
	case opEmptyDict:
		m.push(dict{})
	case opSetItem:
		m.setItems(m.popLast(2))
	case opSetItems:
		m.setItems(m.popToMark())

	case opBinPut:
		m.memo[m.unsigned(1)] = m.top()
	case opLongBinPut:
		m.memo[m.unsigned(4)] = m.top()
	case opMemoize:
		m.memo[len(m.memo)] = m.top()
	case opBinGet:
		m.recall(m.unsigned(1))
	case opLongBinGet:
		m.recall(m.unsigned(4))

	case opGlobal:
		module := m.line()
		m.push(m.global(module + "." + m.line()))
	case opStackGlobal:
		name := as[string](m, m.pop())
		m.push(m.global(as[string](m, m.pop()) + "." + name))
	case opReduce:
		args := as[tuple](m, m.pop())
		m.push(m.reduce(as[constructor](m, m.pop()), args))
	case opBinPersID:
		m.push(m.storage(as[tuple](m, m.pop())))
	case opBuild: // a state dict's only attribute is _metadata, the versions of its modules
		m.pop()
		as[dict](m, m.top())

	default:
		m.fail(fmt.Errorf("it has the pickle opcode %#02x, which no checkpoint needs", op))
	}
}

func (m *machine) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

// spend counts work, and reports whether to go on.
func (m *machine) spend(steps int) bool {
	if m.steps += steps; m.steps > maxSteps {
		m.fail(fmt.Errorf("its pickle takes over %d steps, far more than a model's", maxSteps))
	}
	return m.err == nil
}

// as returns a value as the type that its place demands.
func as[T any](m *machine, value any) T {
	v, ok := value.(T)
	if !ok {
		m.fail(errors.New("its pickle has a value of the wrong type"))
	}
	return v
}

func (m *machine) take(n int) []byte {
	if n < 0 || n > len(m.input) {
		m.fail(errTruncated)
		return nil
	}
	taken := m.input[:n]
	m.input = m.input[n:]
	return taken
}

func (m *machine) unsigned(bytes int) (n int) {
	for i, b := range m.take(bytes) {
		n |= int(b) << (8 * i)
	}
	return n
}

// signed decodes a little-endian number in two's complement.
func signed(digits []byte) any {
	if len(digits) > 8 {
		return opaque{}
	}
	n := 0
	for i, b := range digits {
		n |= int(b) << (8 * i)
	}
	unused := 64 - 8*len(digits)
	return n << unused >> unused
}

func (m *machine) line() string {
	text := m.take(bytes.IndexByte(m.input[:min(len(m.input), maxTextBytes)], '\n'))
	m.take(1)
	return string(text)
}

func (m *machine) skip(bytes int) {
	m.take(bytes)
	m.push(opaque{})
}

func (m *machine) pushText(bytes int) {
	if bytes > maxTextBytes {
		m.skip(bytes)
		return
	}
	m.push(string(m.take(bytes)))
}

func (m *machine) push(value any) { m.stack = append(m.stack, value) }

// holds reports whether n values lie on the stack above the last mark.
func (m *machine) holds(n int) bool {
	if len(m.marks) > 0 {
		n += m.marks[len(m.marks)-1]
	}
	if n > len(m.stack) {
		m.fail(errors.New("its pickle uses a value that it never made"))
	}
	return m.err == nil
}

func (m *machine) top() any {
	if !m.holds(1) {
		return nil
	}
	return m.stack[len(m.stack)-1]
}

func (m *machine) pop() any {
	value := m.top()
	m.popLast(1)
	return value
}

func (m *machine) popLast(n int) tuple {
	if !m.holds(n) {
		return nil
	}
	rest := len(m.stack) - n
	values := slices.Clone(m.stack[rest:])
	m.stack = m.stack[:rest]
	return values
}

func (m *machine) popToMark() tuple {
	last := len(m.marks) - 1
	if last < 0 {
		m.fail(errors.New("its pickle ends a sequence that it never began"))
		return nil
	}
	values := m.popLast(len(m.stack) - m.marks[last])
	m.marks = m.marks[:last]
	return values
}

func (m *machine) recall(index int) {
	value, ok := m.memo[index]
	if !ok {
		m.fail(errors.New("its pickle recalls a value that it never stored"))
	}
	m.push(value)
}

func (m *machine) appendItems(items tuple) {
	if l := as[*list](m, m.top()); l != nil {
		l.items = append(l.items, items...)
	}
}

func (m *machine) setItems(pairs tuple) { m.set(as[dict](m, m.top()), pairs) }

// set stores keys and values that alternate.
func (m *machine) set(d dict, pairs []any) {
	if len(pairs)%2 != 0 {
		m.fail(errors.New("its pickle has a key without a value"))
	}
	for i := 0; i < len(pairs) && m.spend(1); i += 2 {
		if key, ok := pairs[i].(string); ok {
			d[key] = pairs[i+1]
		}
	}
}
