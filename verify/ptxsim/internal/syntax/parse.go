package syntax

import (
	"math/bits"
	"strconv"
	"strings"
)

// The sizes that PTX itself fixes.
const (
	WarpSize        = 32
	MaxBlockThreads = 1024
	MaxStaticShared = 48 << 10
	MapBytes        = 128 // of a tensor map
)

// Volume is the number of threads or blocks in a box of them.
func Volume(size [3]int) int { return size[0] * size[1] * size[2] }

// A Statement is an instruction as written.
type Statement struct {
	Line     int
	Text     string
	Scope    *scope
	Guard    *Operand
	Opcode   string
	Operands []Operand
}

type SymbolKind int

const (
	RegisterSymbol SymbolKind = iota
	LabelSymbol
	ParameterSymbol
	MapSymbol // a parameter that is a tensor map
	SharedSymbol
)

type Symbol struct {
	Kind  SymbolKind
	Type  DataType
	Count int // the n of %r<n>, or the bytes of a shared variable; 0 if that is dynamic
	Align int
	Index int // of a label's statement, or of a parameter
}

type scope struct {
	parent  *scope
	symbols map[string]*Symbol
	ranges  map[string]*Symbol // %r<n>, by prefix
}

func newScope(parent *scope) *scope {
	return &scope{parent, map[string]*Symbol{}, map[string]*Symbol{}}
}

func (s *scope) LookUp(name string) *Symbol {
	for ; s != nil; s = s.parent {
		if found := s.symbols[name]; found != nil {
			return found
		}
		prefix := strings.TrimRight(name, "0123456789")
		if found := s.ranges[prefix]; found != nil {
			if n, err := strconv.Atoi(name[len(prefix):]); err == nil && n < found.Count {
				return found
			}
		}
	}
	return nil
}

// An entry is a kernel as written.
type entry struct {
	Parameters, Maps int
	Hopper           bool
	ClusterBlocks    int
	MaxThreads       int
	RequiredBlock    [3]int
	Statements       []Statement
}

type parser struct {
	source string
	tokens []token
	at     int
	scope  *scope
	depth  int // of nested operands
}

func (p *parser) peek() string { return p.tokens[p.at].text }
func (p *parser) line() int    { return p.tokens[p.at].line }

func (p *parser) take() string {
	text := p.peek()
	if text == "" {
		Refuse(p.line(), "the text ends too soon")
	}
	p.at++
	return text
}

func (p *parser) accept(text string) bool {
	if p.peek() != text {
		return false
	}
	p.at++
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		Refuse(p.line(), "expected %q, found %q", text, p.peek())
	}
}

func (p *parser) name() string {
	line, text := p.line(), p.take()
	if !isWordByte(text[0]) || isDigit(text[0]) || text[0] == '.' {
		Refuse(line, "expected a name, found %q", text)
	}
	return text
}

func (p *parser) skipLine() {
	for line := p.line(); p.line() == line && p.peek() != ""; {
		p.at++
	}
}

func (p *parser) skipPast(text string) {
	for p.take() != text {
	}
}

// Parse returns every entry of a module, by name.
func Parse(source string) map[string]*entry {
	p := &parser{source: source, tokens: lex(source), scope: newScope(nil)}
	entries, hopper := map[string]*entry{}, false
	for p.peek() != "" {
		line := p.line()
		switch directive := p.take(); directive {
		case ".version":
			p.take()
		case ".target":
			for hopper = strings.HasPrefix(p.take(), "sm_90"); p.accept(","); {
				p.take()
			}
		case ".address_size":
			p.expect("64")
		case ".visible", ".extern", ".weak":
		case ".file":
			p.at--
			p.skipLine()
		case ".section":
			p.skipPast("}")
		case ".pragma", ".global", ".const": // such a variable is refused where it is used
			p.skipPast(";")
		case ".shared":
			p.sharedVariable()
		case ".entry":
			name := p.name()
			if entries[name] != nil {
				Refuse(line, "entry %s is defined twice", name)
			}
			entries[name] = p.entry()
			entries[name].Hopper = hopper
		default:
			Refuse(line, "unsupported directive %q", directive)
		}
	}
	return entries
}

func (p *parser) entry() *entry {
	e := &entry{MaxThreads: MaxBlockThreads, ClusterBlocks: 1}
	module := p.scope
	p.scope = newScope(module)
	if p.accept("(") && !p.accept(")") {
		for more := true; more; more = p.accept(",") {
			p.parameter(e)
		}
		p.expect(")")
	}
	for !p.accept("{") {
		switch directive := p.take(); directive {
		case ".maxntid":
			e.MaxThreads = min(e.MaxThreads, Volume(p.dimensions()))
		case ".reqntid":
			e.RequiredBlock = p.dimensions()
		case ".reqnctapercluster":
			size := p.dimensions()
			if e.ClusterBlocks = size[0]; Volume(size) != size[0] {
				Refuse(p.line(), "only clusters along x are modelled")
			}
		case ".minnctapersm", ".maxnreg":
			p.size()
		case ".pragma":
			p.skipPast(";")
		default:
			Refuse(p.line(), "unsupported directive %q", directive)
		}
	}
	for p.scope != module {
		p.bodyItem(e)
	}
	e.Statements = append(e.Statements, Statement{Line: p.tokens[p.at-1].line, Text: "}", Opcode: "ret"})
	return e
}

func (p *parser) parameter(e *entry) {
	p.expect(".param")
	typ, align := p.variableType()
	name := p.name()
	if !p.accept("[") {
		p.declare(p.scope.symbols, name, &Symbol{Kind: ParameterSymbol, Type: typ, Index: e.Parameters})
		e.Parameters++
		return
	}
	if p.size()*typ.Bytes() != MapBytes || align < 64 {
		Refuse(p.line(), "the only array that is modelled as a parameter is a tensor map: %d bytes, aligned to 64", MapBytes)
	}
	p.expect("]")
	p.declare(p.scope.symbols, name, &Symbol{Kind: MapSymbol, Index: e.Maps})
	e.Maps++
}

func (p *parser) bodyItem(e *entry) {
	switch text := p.peek(); {
	case p.accept("{"):
		p.scope = newScope(p.scope)
	case p.accept("}"):
		p.scope = p.scope.parent
	case p.accept(".reg"):
		p.registers()
	case p.accept(".shared"):
		p.sharedVariable()
	case p.accept(".pragma"):
		p.skipPast(";")
	case text == ".loc":
		p.skipLine()
	case strings.HasPrefix(text, "."):
		Refuse(p.line(), "unsupported directive %q", text)
	case text != "" && p.tokens[p.at+1].text == ":":
		p.declare(p.scope.symbols, p.name(), &Symbol{Kind: LabelSymbol, Index: len(e.Statements)})
		p.take()
	default:
		e.Statements = append(e.Statements, p.statement())
	}
}

func (p *parser) statement() Statement {
	s := Statement{Line: p.line(), Scope: p.scope}
	start := p.tokens[p.at].offset
	if p.accept("@") {
		negated := p.accept("!")
		s.Guard = &Operand{Kind: NameOperand, Negated: negated, Name: p.name()}
	}
	s.Opcode = p.name()
	if p.peek() != ";" {
		s.Operands = p.operands()
	}
	s.Text = strings.Join(strings.Fields(p.source[start:p.tokens[p.at].offset]), " ")
	p.expect(";")
	return s
}

func (p *parser) declare(table map[string]*Symbol, name string, s *Symbol) {
	if table[name] != nil {
		Refuse(p.line(), "%s is declared twice", name)
	}
	table[name] = s
}

func (p *parser) registers() {
	typ, _ := p.variableType()
	for more := true; more; more = p.accept(",") {
		name := p.name()
		if p.accept("<") {
			p.declare(p.scope.ranges, name, &Symbol{Type: typ, Count: p.size()})
			p.expect(">")
		} else {
			p.declare(p.scope.symbols, name, &Symbol{Type: typ})
		}
	}
	p.expect(";")
}

func (p *parser) sharedVariable() {
	typ, align := p.variableType()
	for more := true; more; more = p.accept(",") {
		s := &Symbol{Kind: SharedSymbol, Count: typ.Bytes(), Align: max(align, typ.Bytes(), 1)}
		p.declare(p.scope.symbols, p.name(), s)
		for p.accept("[") {
			if p.accept("]") {
				s.Count = 0
				continue
			}
			if s.Count *= p.size(); s.Count > MaxStaticShared {
				Refuse(p.line(), "%d bytes of static shared memory, and the limit is %d", s.Count, MaxStaticShared)
			}
			p.expect("]")
		}
	}
	p.expect(";")
}

func (p *parser) variableType() (typ DataType, align int) {
	for strings.HasPrefix(p.peek(), ".") {
		switch word := p.take()[1:]; word {
		case "align":
			if align = p.size(); bits.OnesCount(uint(align)) != 1 {
				Refuse(p.line(), "the alignment %d is not a power of two", align)
			}
		case "ptr", "global":
		default:
			if typ = DataTypes[word]; typ.Bits == 0 {
				Refuse(p.line(), "unsupported type .%s", word)
			}
		}
	}
	if typ.Bits == 0 {
		Refuse(p.line(), "expected a type, found %q", p.peek())
	}
	return typ, align
}

func (p *parser) size() int {
	n := p.integer()
	if n < 1 || n > 1<<20 {
		Refuse(p.line(), "the size %d is out of range", n)
	}
	return int(n)
}

func (p *parser) dimensions() [3]int {
	size := [3]int{p.size(), 1, 1}
	for axis := 1; axis < 3 && p.accept(","); axis++ {
		size[axis] = p.size()
	}
	return size
}
