package ptxsim

import (
	"math"
	"strconv"
	"strings"
)

type operandKind int

const (
	nameOperand    operandKind = iota // %r, !%p, tile+16
	integerOperand                    // 4*16
	floatOperand                      // 0f3F800000, 0.5
	addressOperand                    // [%r+16], [%map, {%x, %y}]
	listOperand                       // {%a, %b}
	pairOperand                       // %r|%p
)

type operand struct {
	kind     operandKind
	name     string
	negated  bool
	value    uint64 // an integer, an offset from name, or a float's bits
	single   bool   // the float's bits are an f32's
	elements []operand
}

func (p *parser) operands() []operand {
	list := []operand{p.operand()}
	for p.accept(",") {
		list = append(list, p.operand())
	}
	return list
}

func (p *parser) nest() (leave func()) {
	if p.depth++; p.depth > 100 {
		refuse(p.line(), "the operand is nested too deeply")
	}
	return func() { p.depth-- }
}

func (p *parser) operand() operand {
	defer p.nest()()
	switch text := p.peek(); {
	case p.accept("{"):
		list := operand{kind: listOperand, elements: p.operands()}
		p.expect("}")
		return list
	case p.accept("["):
		inner := p.operand()
		if inner.kind != nameOperand && inner.kind != integerOperand {
			refuse(p.line(), "an address is a name, a number or their sum")
		}
		address := operand{kind: addressOperand, name: inner.name, value: inner.value}
		if p.accept(",") {
			address.elements = p.operand().elements
		}
		p.expect("]")
		return address
	case p.accept("!"):
		return operand{negated: true, name: p.name()}
	case text != "" && text != "WARP_SZ" && isWordByte(text[0]) && !isDigit(text[0]):
		named := operand{name: p.name()}
		if p.accept("|") {
			return operand{kind: pairOperand, elements: []operand{named, {name: p.name()}}}
		}
		if p.accept("+") {
			named.value = uint64(p.integer())
		}
		return named
	}
	start := p.at
	negative := p.accept("-")
	if literal, ok := floatLiteral(p.take(), negative); ok {
		return literal
	}
	p.at = start
	return operand{kind: integerOperand, value: uint64(p.integer())}
}

func floatLiteral(text string, negative bool) (literal operand, ok bool) {
	literal.kind = floatOperand
	var err error
	switch text = strings.ToLower(text); {
	case len(text) == 10 && strings.HasPrefix(text, "0f"), len(text) == 18 && strings.HasPrefix(text, "0d"):
		literal.single = len(text) == 10
		literal.value, err = strconv.ParseUint(text[2:], 16, 64)
	case isDigit(text[0]) && !strings.HasPrefix(text, "0x") && strings.ContainsAny(text, ".e"):
		var value float64
		value, err = strconv.ParseFloat(text, 64)
		literal.value = math.Float64bits(value)
	default:
		return literal, false
	}
	if negative && literal.single {
		literal.value ^= 1 << 31
	} else if negative {
		literal.value ^= 1 << 63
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
			refuse(p.line(), "division by zero")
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
		return warpSize
	case "(":
		value := p.integer()
		p.expect(")")
		return value
	}
	value, err := strconv.ParseUint(strings.TrimSuffix(text, "U"), 0, 64)
	if err != nil {
		refuse(line, "expected a number, found %q", text)
	}
	return int64(value)
}
