package dsl_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

// threePlaces computes each expression after the step, as a capture's value, and as an intervention's set.
func threePlaces(expressions []expression) string {
	var captures, derived, sets, outputs strings.Builder
	afterTheStep := strings.NewReplacer("X", "row.s.x", "capture.low", "row.s.low", "token.position", `coordinates(row.s.x, "token")`)
	for i, e := range expressions {
		inPass := strings.ReplaceAll(e.text, "X", "x")
		fmt.Fprintf(&captures, "capture \"e%d\" {\n site = \"head\"\n layer = 1\n token = \"prompt\"\n value = %s\n}\n", i, inPass)
		fmt.Fprintf(&derived, "e%d = %s\n", i, afterTheStep.Replace(e.text))
		fmt.Fprintf(&sets, "%s,\n", inPass)
		fmt.Fprintf(&outputs, "[for r in rows(table.after) : [for t in [r.e%d, r.s.e%[1]d, lookup(score.edited, { k = r.k, i = %[1]d }).edited.x] : transpose(t, local.order)]],\n", i)
	}
	return fmt.Sprintf(`
model "lm" { source = "MODELS/gpt2" }
locals {
  order  = ["token", "head", "head_width"]
  vector = random({ head_width = 16 }, 1)
  matrix = random([{ part = 3 }, { head_width = 16 }], 2)
  wide   = random([{ width = 32 }, { head = 2 }], 3)
}
table "rows" {
  cross  = { k = [1, 2, 3] }
  derive = { ids = [for i in range(2 * row.k - 1) : 40 + 7 * i * row.k], own = random({ part = 3 }, row.k) }
}
score "s" {
  over   = table.rows
  model  = model.lm
  prompt = concat(row.ids, [9])
  capture "x" {
    site  = "head"
    layer = 1
    token = "prompt"
  }
  capture "low" {
    layer = 0
    token = "prompt"
  }
  %s
}
table "after" {
  over   = score.s
  derive = { %s }
}
score "edited" {
  over   = table.rows
  cross  = { i = range(%d) }
  model  = model.lm
  prompt = concat(row.ids, [9])
  capture "low" { layer = 0 }
  intervention {
    site  = "head"
    layer = 1
    set   = [%s][row.i]
  }
  capture "x" {
    site  = "head"
    layer = 1
    token = "prompt"
  }
}
output "x" { value = rows(score.s)[*].s.x }
output "low" { value = rows(score.s)[*].s.low }
output "own" { value = rows(score.s)[*].own }
output "vector" { value = local.vector }
output "matrix" { value = local.matrix }
output "wide" { value = local.wide }
output "results" { value = [%s] }`, &captures, &derived, len(expressions), &sets, &outputs)
}

func TestRandomExpressionsMeanTheSameInAllThreePlaces(t *testing.T) {
	for seed, device := range []string{"cpu", "cpu", "cpu", "cpu", "cpu", "sim"} {
		t.Run(fmt.Sprint(device, seed), func(t *testing.T) {
			t.Parallel()
			inputs, eachToken := map[string]*any{"x": new(any), "low": new(any), "own": new(any), "vector": new(any), "matrix": new(any), "wide": new(any)}, []string{"row", "token"}
			x := listed("X", inputs["x"], eachToken, "head", "head_width").remembered()
			leaves := []expression{
				x, x, listed("capture.low", inputs["low"], eachToken, "width").remembered(), listed("row.own", inputs["own"], eachToken[:1], "part"),
				listed("local.vector", inputs["vector"], nil, "head_width"), listed("local.matrix", inputs["matrix"], nil, "part", "head_width"),
				listed("local.wide", inputs["wide"], nil, "width", "head"),
				{"row.k", nil, func(p place) float64 { return float64(p["row"] + 1) }}, {"token.position", nil, func(p place) float64 { return float64(p["token"]) }},
			}
			random, expressions := rand.New(rand.NewPCG(uint64(seed), 16)), make([]expression, 24)
			for i := range expressions {
				expressions[i] = randomExpression(random, leaves, 1+i%4).shapedLike(x)
			}
			apply := func(batchTokens, threads int) map[string]any {
				l := newLab(t)
				l.Device.Name, l.Device.DType, l.Device.BatchTokens, l.Device.Threads = device, "f32", batchTokens, threads
				return l.apply(l.spec(threePlaces(expressions))).outputs
			}
			outputs := apply(0, 0)
			for name, input := range inputs {
				*input = outputs[name]
			}
			for i, e := range expressions {
				checkPlaces(t, e, at(outputs, fmt.Sprint("results.", i)).([]any), device == "cpu")
			}
			if device == "cpu" {
				equal(t, "the results in other batches", apply(1+3*seed, 1), outputs)
			}
		})
	}
}

func checkPlaces(t *testing.T, e expression, rows []any, sameBits bool) {
	for row, places := range rows {
		for i := range 2 * (row + 1) * 32 {
			p := place{"row": row, "token": i / 32, "head": i / 16 % 2, "head_width": i % 16}
			want, path := e.value(p), fmt.Sprintf("%d.%d.%d", p["token"], p["head"], p["head_width"])
			for n, name := range []string{"derive", "value", "set"} {
				got := number(places.([]any)[n], path)
				if !(math.Abs(got-want) <= 1e-4*max(1, math.Abs(want))) || sameBits && got != number(places, "0."+path) {
					t.Errorf("%s\nin %s at %v is %v; plain loops give %v, and derive %v", e.text, name, p, got, want, number(places, "0."+path))
					return
				}
			}
		}
	}
}

// With a vast rate and as vast an epsilon, one step of Adam moves a parameter by its gradient.
const gradientSpec = `
locals {
  vector = random({ head_width = 16 }, 1)
  matrix = random([{ part = 3 }, { head_width = 16 }], 2)
}
table "rows" {
  cross  = { k = [1, 2] }
  derive = { x = random([{ token = row.k + 1 }, { head = 2 }, { head_width = 16 }], row.k) }
}
fit "f" {
  for_each = toset([for i in range(%d) : format("%%02d", i)])
  over     = table.rows
  steps    = 1
  optimizer {
    learning_rate = 1e12
    epsilon       = 1e12
  }
  parameter "vector" { initial = local.vector }
  parameter "matrix" { initial = local.matrix }
  loss = [%s][tonumber(each.key)]
}
output "x" { value = rows(table.rows)[*].x }
output "vector" { value = local.vector }
output "matrix" { value = local.matrix }
output "gradients" { value = [for f in fit.f : { vector = local.vector - f.param.vector, matrix = local.matrix - f.param.matrix }] }`

func TestGradientsOfRandomExpressionsMatchFiniteDifferences(t *testing.T) {
	const count, h = 40, 1e-6
	for seed, device := range []string{"cpu", "cpu", "cpu", "sim"} {
		x, vector, matrix := new(any), new(any), new(any)
		direction := func(p place) float64 { return math.Sin(float64(1 + 16*p["part"] + p["head_width"])) }
		// losses has the parameters moved a little way along the direction.
		losses := func(by float64) (all []expression) {
			v, m, own := listed("param.vector", vector, nil, "head_width"), listed("param.matrix", matrix, nil, "part", "head_width"), listed("row.x", x, []string{"row", "token"}, "head", "head_width")
			leaves := []expression{
				own, {v.text, v.axes, func(p place) float64 { return v.value(p) + by*direction(p.with("part", 3)) }},
				{m.text, m.axes, func(p place) float64 { return m.value(p) + by*direction(p) }},
			}
			for i, random := 0, rand.New(rand.NewPCG(uint64(seed), 17)); i < count; i++ {
				e := randomExpression(random, leaves, 1+i%3).shapedLike(own)
				all = append(all, expression{"tanh(" + e.text + ") + 0 * sum(param.vector)", e.axes, func(p place) float64 { return math.Tanh(e.value(p)) }})
			}
			return all
		}
		var texts []string
		for _, e := range losses(0) {
			texts = append(texts, e.text)
		}
		l := newLab(t)
		l.Device.Name, l.Device.DType = device, "f32"
		outputs := l.apply(l.spec(fmt.Sprintf(gradientSpec, count, strings.Join(texts, ",\n")))).outputs
		*x, *vector, *matrix = outputs["x"], outputs["vector"], outputs["matrix"]
		above, below := losses(h), losses(-h)
		for i, text := range texts {
			var got, want float64
			for n := range 5 * 32 { // the first row has two tokens, and the second three
				p := place{"row": min(n/64, 1), "token": n/32 - 2*min(n/64, 1), "head": n / 16 % 2, "head_width": n % 16}
				want += (above[i].value(p) - below[i].value(p)) / (2 * h) / (5 * 32)
			}
			for n := range 4 * 16 {
				path := fmt.Sprintf("gradients.%d.matrix.%d.%d", i, n/16, n%16)
				if n/16 == 3 {
					path = fmt.Sprintf("gradients.%d.vector.%d", i, n%16)
				}
				got += number(outputs, path) * direction(place{"part": n / 16, "head_width": n % 16})
			}
			if !(math.Abs(got-want) < 1e-5) {
				t.Errorf("%s, seed %d: the slope of %s is %v, and finite differences give %v", device, seed, text, got, want)
			}
		}
	}
}
