package ptxsim

import (
	"math/bits"
	"strconv"
	"strings"
)

// A statement is an instruction as written.
type statement struct {
	line     int
	text     string
	scope    *scope
	guard    *operand
	opcode   string
	operands []operand
}

type symbolKind int

const (
	registerSymbol symbolKind = iota
	labelSymbol
	parameterSymbol
	mapSymbol // a parameter that is a tensor map
	sharedSymbol
)

type symbol struct {
	kind  symbolKind
	typ   dataType
	count int // the n of %r<n>, or the bytes of a shared variable; 0 if that is dynamic
	align int
	index int // of a label's statement, or of a parameter
}

type scope struct {
	parent  *scope
	symbols map[string]*symbol
	ranges  map[string]*symbol // %r<n>, by prefix
}

func newScope(parent *scope) *scope {
	return &scope{parent, map[string]*symbol{}, map[string]*symbol{}}
}

func (s *scope) lookUp(name string) *symbol {
	for ; s != nil; s = s.parent {
		if found := s.symbols[name]; found != nil {
			return found
		}
		prefix := strings.TrimRight(name, "0123456789")
		if found := s.ranges[prefix]; found != nil {
			if n, err := strconv.Atoi(name[len(prefix):]); err == nil && n < found.count {
				return found
			}
		}
	}
	return nil
}

// An entry is a kernel as written.
type entry struct {
	parameters, maps int
	hopper           bool
	clusterBlocks    int
	maxThreads       int
	requiredBlock    [3]int
	statements       []statement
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
		refuse(p.line(), "the text ends too soon")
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
		refuse(p.line(), "expected %q, found %q", text, p.peek())
	}
}

func (p *parser) name() string {
	line, text := p.line(), p.take()
	if !isWordByte(text[0]) || isDigit(text[0]) || text[0] == '.' {
		refuse(line, "expected a name, found %q", text)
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

// parseModule returns every entry of a module, by name.
func parseModule(source string) map[string]*entry {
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
				refuse(line, "entry %s is defined twice", name)
			}
			entries[name] = p.entry()
			entries[name].hopper = hopper
		default:
			refuse(line, "unsupported directive %q", directive)
		}
	}
	return entries
}

func (p *parser) entry() *entry {
	e := &entry{maxThreads: maxBlockThreads, clusterBlocks: 1}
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
			e.maxThreads = min(e.maxThreads, volume(p.dimensions()))
		case ".reqntid":
			e.requiredBlock = p.dimensions()
		case ".reqnctapercluster":
			size := p.dimensions()
			if e.clusterBlocks = size[0]; volume(size) != size[0] {
				refuse(p.line(), "only clusters along x are modelled")
			}
		case ".minnctapersm", ".maxnreg":
			p.size()
		case ".pragma":
			p.skipPast(";")
		default:
			refuse(p.line(), "unsupported directive %q", directive)
		}
	}
	for p.scope != module {
		p.bodyItem(e)
	}
	e.statements = append(e.statements, statement{line: p.tokens[p.at-1].line, text: "}", opcode: "ret"})
	return e
}

func (p *parser) parameter(e *entry) {
	p.expect(".param")
	typ, align := p.variableType()
	name := p.name()
	if !p.accept("[") {
		p.declare(p.scope.symbols, name, &symbol{kind: parameterSymbol, typ: typ, index: e.parameters})
		e.parameters++
		return
	}
	if p.size()*typ.bytes() != mapBytes || align < 64 {
		refuse(p.line(), "the only array that is modelled as a parameter is a tensor map: %d bytes, aligned to 64", mapBytes)
	}
	p.expect("]")
	p.declare(p.scope.symbols, name, &symbol{kind: mapSymbol, index: e.maps})
	e.maps++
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
		refuse(p.line(), "unsupported directive %q", text)
	case text != "" && p.tokens[p.at+1].text == ":":
		p.declare(p.scope.symbols, p.name(), &symbol{kind: labelSymbol, index: len(e.statements)})
		p.take()
	default:
		e.statements = append(e.statements, p.statement())
	}
}

func (p *parser) statement() statement {
	s := statement{line: p.line(), scope: p.scope}
	start := p.tokens[p.at].offset
	if p.accept("@") {
		negated := p.accept("!")
		s.guard = &operand{kind: nameOperand, negated: negated, name: p.name()}
	}
	s.opcode = p.name()
	if p.peek() != ";" {
		s.operands = p.operands()
	}
	s.text = strings.Join(strings.Fields(p.source[start:p.tokens[p.at].offset]), " ")
	p.expect(";")
	return s
}

func (p *parser) declare(table map[string]*symbol, name string, s *symbol) {
	if table[name] != nil {
		refuse(p.line(), "%s is declared twice", name)
	}
	table[name] = s
}

func (p *parser) registers() {
	typ, _ := p.variableType()
	for more := true; more; more = p.accept(",") {
		name := p.name()
		if p.accept("<") {
			p.declare(p.scope.ranges, name, &symbol{typ: typ, count: p.size()})
			p.expect(">")
		} else {
			p.declare(p.scope.symbols, name, &symbol{typ: typ})
		}
	}
	p.expect(";")
}

func (p *parser) sharedVariable() {
	typ, align := p.variableType()
	for more := true; more; more = p.accept(",") {
		s := &symbol{kind: sharedSymbol, count: typ.bytes(), align: max(align, typ.bytes(), 1)}
		p.declare(p.scope.symbols, p.name(), s)
		for p.accept("[") {
			if p.accept("]") {
				s.count = 0
				continue
			}
			if s.count *= p.size(); s.count > maxStaticShared {
				refuse(p.line(), "%d bytes of static shared memory, and the limit is %d", s.count, maxStaticShared)
			}
			p.expect("]")
		}
	}
	p.expect(";")
}

func (p *parser) variableType() (typ dataType, align int) {
	for strings.HasPrefix(p.peek(), ".") {
		switch word := p.take()[1:]; word {
		case "align":
			if align = p.size(); bits.OnesCount(uint(align)) != 1 {
				refuse(p.line(), "the alignment %d is not a power of two", align)
			}
		case "ptr", "global":
		default:
			if typ = dataTypes[word]; typ.bits == 0 {
				refuse(p.line(), "unsupported type .%s", word)
			}
		}
	}
	if typ.bits == 0 {
		refuse(p.line(), "expected a type, found %q", p.peek())
	}
	return typ, align
}

func (p *parser) size() int {
	n := p.integer()
	if n < 1 || n > 1<<20 {
		refuse(p.line(), "the size %d is out of range", n)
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
