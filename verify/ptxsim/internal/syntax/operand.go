package syntax

import (
	"math"
	"strconv"
	"strings"
)

type operandKind int

const (
	NameOperand    operandKind = iota // %r, !%p, tile+16
	IntegerOperand                    // 4*16
	FloatOperand                      // 0f3F800000, 0.5
	AddressOperand                    // [%r+16], [%map, {%x, %y}]
	ListOperand                       // {%a, %b}
	PairOperand                       // %r|%p
)

type Operand struct {
	Kind     operandKind
	Name     string
	Negated  bool
	Value    uint64 // an integer, an offset from name, or a float's bits
	Single   bool   // the float's bits are an f32's
	Elements []Operand
}

func (p *parser) operands() []Operand {
	list := []Operand{p.operand()}
	for p.accept(",") {
		list = append(list, p.operand())
	}
	return list
}

func (p *parser) nest() (leave func()) {
	if p.depth++; p.depth > 100 {
		Refuse(p.line(), "the operand is nested too deeply")
	}
	return func() { p.depth-- }
}

func (p *parser) operand() Operand {
	defer p.nest()()
	switch text := p.peek(); {
	case p.accept("{"):
		list := Operand{Kind: ListOperand, Elements: p.operands()}
		p.expect("}")
		return list
	case p.accept("["):
		inner := p.operand()
		if inner.Kind != NameOperand && inner.Kind != IntegerOperand {
			Refuse(p.line(), "an address is a name, a number or their sum")
		}
		address := Operand{Kind: AddressOperand, Name: inner.Name, Value: inner.Value}
		if p.accept(",") {
			address.Elements = p.operand().Elements
		}
		p.expect("]")
		return address
	case p.accept("!"):
		return Operand{Negated: true, Name: p.name()}
	case text != "" && text != "WARP_SZ" && isWordByte(text[0]) && !isDigit(text[0]):
		named := Operand{Name: p.name()}
		if p.accept("|") {
			return Operand{Kind: PairOperand, Elements: []Operand{named, {Name: p.name()}}}
		}
		if p.accept("+") {
			named.Value = uint64(p.integer())
		}
		return named
	}
	start := p.at
	negative := p.accept("-")
	if literal, ok := floatLiteral(p.take(), negative); ok {
		return literal
	}
	p.at = start
	return Operand{Kind: IntegerOperand, Value: uint64(p.integer())}
}

func floatLiteral(text string, negative bool) (literal Operand, ok bool) {
	literal.Kind = FloatOperand
	var err error
	switch text = strings.ToLower(text); {
	case len(text) == 10 && strings.HasPrefix(text, "0f"), len(text) == 18 && strings.HasPrefix(text, "0d"):
		literal.Single = len(text) == 10
		literal.Value, err = strconv.ParseUint(text[2:], 16, 64)
	case isDigit(text[0]) && !strings.HasPrefix(text, "0x") && strings.ContainsAny(text, ".e"):
		var value float64
		value, err = strconv.ParseFloat(text, 64)
		literal.Value = math.Float64bits(value)
	default:
		return literal, false
	}
	if negative && literal.Single {
		literal.Value ^= 1 << 31
	} else if negative {
		literal.Value ^= 1 << 63
	}
	return literal, err == nil
}

var precedence = map[string]int{"|": 1, "^": 2, "&": 3, "<<": 4, ">>": 4, "+": 5, "-": 5, "*": 6, "/": 6, "%": 6}

// integer evaluates a constant expression.
func (p *parser) integer() int64 { return p.binary(1) }

func (p *parser) binary(weakest int) int64 {
	left := p.unary()
	for precedence[p.peek()] >= weakest {
		operator := p.take()
		right := p.binary(precedence[operator] + 1)
		if right == 0 && (operator == "/" || operator == "%") {
			Refuse(p.line(), "division by zero")
		}
		switch operator {
		case "|":
			left |= right
		case "^":
			left ^= right
		case "&":
			left &= right
		case "<<":
			left <<= uint64(right)
		case ">>":
			left >>= uint64(right)
		case "+":
			left += right
		case "-":
			left -= right
		case "*":
			left *= right
		case "/":
			left /= right
		case "%":
			left = int64(uint64(left) % uint64(right))
		}
	}
	return left
}

func (p *parser) unary() int64 {
	defer p.nest()()
	line, text := p.line(), p.take()
	switch text {
	case "-":
		return -p.unary()
	case "~":
		return ^p.unary()
	case "WARP_SZ":
		return WarpSize
	case "(":
		value := p.integer()
		p.expect(")")
		return value
	}
	value, err := strconv.ParseUint(strings.TrimSuffix(text, "U"), 0, 64)
	if err != nil {
		Refuse(line, "expected a number, found %q", text)
	}
	return int64(value)
}
