package dsl_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// A place has a coordinate for each axis. A plain tensor is a function of that, in float64.
type place map[string]int

func (p place) with(axis string, i int) place {
	q := maps.Clone(p)
	q[axis] = i
	return q
}

// An expression is written both in HCL and as plain loops.
type expression struct {
	text  string
	axes  []string
	value func(place) float64
}

var axisLengths = map[string]int{"head": 2, "head_width": 16, "width": 32, "part": 3}

func (e expression) along(axis string, p place) []float64 {
	values := make([]float64, axisLengths[axis])
	for i := range values {
		values[i] = e.value(p.with(axis, i))
	}
	return values
}

func (e expression) without(axis string) []string {
	return slices.DeleteFunc(slices.Clone(e.axes), func(a string) bool { return a == axis })
}

// remembered keeps nested reductions from taking exponential time.
func (e expression) remembered() expression {
	known, compute := map[[6]int]float64{}, e.value
	e.value = func(p place) float64 {
		key := [6]int{p["row"], p["token"]}
		for i, axis := range e.axes {
			key[2+i] = p[axis]
		}
		if _, ok := known[key]; !ok {
			known[key] = compute(p)
		}
		return known[key]
	}
	return e
}

func sumOf(values []float64, f func(float64) float64) (sum float64) {
	for _, x := range values {
		sum += f(x)
	}
	return sum
}

func itself(x float64) float64 { return x }
func square(x float64) float64 { return x * x }

var (
	plainUnary = map[string]func(float64) float64{
		"-%s": func(x float64) float64 { return -x }, "abs(%s)": math.Abs, "tanh(%s)": math.Tanh, "relu(%s)": func(x float64) float64 { return max(x, 0) },
		"sigmoid(%s)":       func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
		"log_sigmoid(%s)":   func(x float64) float64 { return min(x, 0) - math.Log1p(math.Exp(-math.Abs(x))) },
		"exp(tanh(%s))":     func(x float64) float64 { return math.Exp(math.Tanh(x)) },
		"ln(1 + abs(%s))":   func(x float64) float64 { return math.Log(1 + math.Abs(x)) },
		"sqrt(2 + abs(%s))": func(x float64) float64 { return math.Sqrt(2 + math.Abs(x)) },
		"pow(tanh(%s), 3)":  func(x float64) float64 { return math.Pow(math.Tanh(x), 3) },
	}
	plainBinary = map[string]func(a, b float64) float64{
		"%s + %s": func(a, b float64) float64 { return a + b }, "%s - %s": func(a, b float64) float64 { return a - b },
		"%s * %s": func(a, b float64) float64 { return a * b }, "max(%s, %s)": math.Max, "min(%s, %s)": math.Min,
		"%s / (1 + abs(%s))":        func(a, b float64) float64 { return a / (1 + math.Abs(b)) },
		"where(%s > 0.123, %s, -1)": func(a, b float64) float64 { return map[bool]float64{true: b, false: -1}[a > 0.123] },
	}
	plainReductions = map[string]func([]float64) float64{
		"sum(%s, %q)": func(v []float64) float64 { return sumOf(v, itself) }, "max(%s, %q)": slices.Max[[]float64], "min(%s, %q)": slices.Min[[]float64],
		"mean(%s, %q)": func(v []float64) float64 { return sumOf(v, itself) / float64(len(v)) },
		"norm(%s, %q)": func(v []float64) float64 { return math.Sqrt(sumOf(v, square)) },
		"variance(%s, %q)": func(v []float64) float64 {
			return sumOf(v, square)/float64(len(v)) - square(sumOf(v, itself)/float64(len(v)))
		},
		"logsumexp(%s, %q)":                         func(v []float64) float64 { return math.Log(sumOf(v, math.Exp)) },
		"at(%s, { %s = -1 })":                       func(v []float64) float64 { return v[len(v)-1] },
		"sum(slice(%s, %[2]q, 1), %[2]q)":           func(v []float64) float64 { return sumOf(v[1:], itself) },
		"at(top_k(%s, 2, %q).values, { rank = 1 })": func(v []float64) float64 { return slices.Sorted(slices.Values(v))[len(v)-2] },
		"at(%s, { %[2]s = argmax(%[1]s, %[2]q) })":  slices.Max[[]float64],
		"sum(keep_top(%s, 2, %[2]q), %[2]q)":        func(v []float64) float64 { return sumOf(slices.Sorted(slices.Values(v))[len(v)-2:], itself) },
	}
	plainNormalisers = map[string]func(x float64, all []float64) float64{
		"softmax(%s, %q)":                     func(x float64, all []float64) float64 { return math.Exp(x) / sumOf(all, math.Exp) },
		"log_softmax(%s, %q)":                 func(x float64, all []float64) float64 { return x - math.Log(sumOf(all, math.Exp)) },
		"%s * coordinates(%[1]s, %[2]q) / 16": nil,
	}
)

func oneOf[T any](r *rand.Rand, choices map[string]T) (string, T) {
	name := slices.Sorted(maps.Keys(choices))[r.IntN(len(choices))]
	return name, choices[name]
}

func randomExpression(r *rand.Rand, leaves []expression, depth int) expression {
	if depth == 0 {
		return leaves[r.IntN(len(leaves))]
	}
	a, b := randomExpression(r, leaves, depth-1), randomExpression(r, leaves, r.IntN(depth))
	e := combine(r, a, b)
	e.text = "(" + e.text + ")"
	return e.remembered()
}

func combine(r *rand.Rand, a, b expression) expression {
	both, kind := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.axes, b.axes)))), r.IntN(8)
	if kind == 0 {
		form, f := oneOf(r, plainUnary)
		return expression{fmt.Sprintf(form, a.text), a.axes, func(p place) float64 { return f(a.value(p)) }}
	} else if kind < 3 || len(a.axes) == 0 {
		form, f := oneOf(r, plainBinary)
		return expression{fmt.Sprintf(form, a.text, b.text), both, func(p place) float64 { return f(a.value(p), b.value(p)) }}
	}
	axis := a.axes[r.IntN(len(a.axes))]
	switch {
	case kind < 6 && slices.Contains(b.axes, axis):
		product := expression{"", both, func(p place) float64 { return a.value(p) * b.value(p) }}
		return expression{fmt.Sprintf("dot(%s, %s, %q) / 4", a.text, b.text, axis), product.without(axis), func(p place) float64 { return sumOf(product.along(axis, p), itself) / 4 }}
	case kind == 6:
		form, f := oneOf(r, plainNormalisers)
		return expression{fmt.Sprintf(form, a.text, axis), a.axes, func(p place) float64 {
			if f == nil {
				return a.value(p) * float64(p[axis]) / 16
			}
			return f(a.value(p), a.along(axis, p))
		}}
	}
	form, f := oneOf(r, plainReductions)
	return expression{fmt.Sprintf(form, a.text, axis), a.without(axis), func(p place) float64 { return f(a.along(axis, p)) }}
}

// shapedLike averages away the axes that x lacks, and adds x so that the result has all of its own.
func (e expression) shapedLike(x expression) expression {
	for _, axis := range e.axes {
		if inner := e; !slices.Contains(x.axes, axis) {
			e = expression{fmt.Sprintf("mean(%s, %q)", e.text, axis), e.without(axis), func(p place) float64 {
				return sumOf(inner.along(axis, p), itself) / float64(axisLengths[axis])
			}}.remembered()
		}
	}
	inner := e
	return expression{x.text + " + " + e.text, x.axes, func(p place) float64 { return x.value(p) + inner.value(p) }}
}

// listed reads nested lists along some axes.
func listed(text string, lists *any, path []string, axes ...string) expression {
	return expression{text, axes, func(p place) float64 {
		var steps []string
		for _, axis := range slices.Concat(path, axes) {
			steps = append(steps, fmt.Sprint(p[axis]))
		}
		return number(*lists, strings.Join(steps, "."))
	}}
}
