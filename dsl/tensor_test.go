package dsl_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
	"lmx/internal/table"
	"lmx/safetensors"
)

const smallTensors = `
locals {
  m = tensor([[1, 2, 3], [4, 6, 5]], [{ layer = [3, 7] }, "width"])
  v = tensor([1, 0, -1], "width")
}
`

func TestTensorFunctionsAgainstHandCalculations(t *testing.T) {
	cases := [][2]string{
		{`local.m * local.v + 1`, `[[2, 1, -2], [5, 1, -4]]`},
		{`local.m >= 3 && !(local.m == 6) || local.v < 0`, `[[0, 0, 1], [1, 0, 1]]`},
		{`-local.m % 4`, `[[-1, -2, -3], [0, -2, -1]]`},
		{`at(local.m, { layer = 7, width = [2, 0] })`, `[5, 4]`},
		{`[local.m[1][2], local.m[0][-1]]`, `[5, 3]`},
		{`slice(local.m, "width", -2)`, `[[2, 3], [6, 5]]`},
		{`[argmax(local.m, "layer"), argmin(local.m, "width"), coordinates(local.m, "layer")]`, `[[7, 7, 7], [0, 0], [3, 7]]`},
		{`top_k(local.m, 2, "width")`, `{"values": [[3, 2], [6, 5]], "coordinates": [[2, 1], [1, 2]]}`},
		{`dot(local.m, rename(local.m, { layer = "other" }), "width")`, `[[14, 31], [31, 77]]`},
		{`transpose(local.m, ["width", "layer"])`, `[[1, 4], [2, 6], [3, 5]]`},
		{`[stack([local.v, 2 * local.v], "width"), stack([1, 2], "n")]`, `[[1, 0, -1, 2, 0, -2], [1, 2]]`},
		{`[mean([local.v, 3 * local.v]), sum(local.m), std(local.v), unit(0 * local.v)]`, `[[2, 0, -2], 21, 0.8164966, [0, 0, 0]]`},
		{`[floor(local.v / 2), ceil(local.v / 2), log(local.m[0] + 1, 2), pow(2, local.v)]`, `[[0, 0, -1], [1, 0, 0], [1, 1.5849625, 2], [2, 1, 0.5]]`},
		{`softmax(where(local.v < 0, -inf, 0), "width")`, `[0.5, 0.5, 0]`},
		{`[shape(local.m), cells(local.m)[4]]`, `[{"layer": 2, "width": 3}, {"layer": 7, "width": 1, "value": 6}]`},
		{`[median(local.m[1]), length(local.v), [for x in local.v : x * 2], format("%.1f", sum(local.v))]`, `[5, 3, [2, 0, -2], "0.0"]`},
		{`orthonormalize(tensor([[3, 4], [1, 0]], ["n", "w"]), "n", "w")`, `[[0.6, 0.8], [0.8, -0.6]]`},
		{`[cumsum(local.m, "width"), cumsum(local.m, "layer", 0.5)]`, `[[[1, 3, 6], [4, 10, 15]], [[1, 2, 3], [4.5, 7, 6.5]]]`},
		{`cumsum(tensor([1, 1, 1, 1, 1], "n"), "n", tensor([[9, 2, 3, 4, 5], [inf, 1, 0, -2, 1]], ["k", "n"]))`, `[[1, 3, 10, 41, 206], [1, 2, 1, -1, 0]]`},
		{`svd(tensor([[0, 3], [-2, 0]], ["a", "b"]), "a", "b")`, `{"left": [[1, 0], [0, -1]], "values": [3, 2], "right": [[0, 1], [1, 0]]}`},
		{`eigen(tensor([[5, 2], [2, 2]], ["a", "b"]), "a", "b")`, `{"values": [6, 1], "vectors": [[0.8944272, 0.4472136], [-0.4472136, 0.8944272]]}`},
		{`pca(tensor([[1, 1], [1, 5], [0, 3], [2, 3]], ["n", "w"]), "n", "w", 1)`, `{"components": [[0, 1]], "explained": [0.8], "mean": [1, 3]}`},
		{`{ for name in ["m", "v"] : name => sum(abs({ m = local.m, v = local.v }[name] * 2), "width") }`, `{"m": [12, 30], "v": 4}`},
		{`[eigenscore([]), eigenscore([local.v / 0]), sum(local.v * null) + 1, coalesce(max(local.v * null), 3)]`, `[null, null, null, 3]`},
	}
	spec := smallTensors
	for i, c := range cases {
		spec += fmt.Sprintf("output \"o%d\" { value = %s }\n", i, c[0])
	}
	l := newLab(t)
	got := l.apply(l.spec(spec)).outputs
	for i, c := range cases {
		var want any
		must(0, json.Unmarshal([]byte(c[1]), &want))
		equal(t, c[0], got[fmt.Sprint("o", i)], want, cmpopts.EquateApprox(0, 1e-6))
	}
}

func TestEigenScoreAgainstNumPy(t *testing.T) {
	type example struct {
		Vectors    [][]float32
		EigenScore float64
	}
	var cases []example
	must(0, json.Unmarshal(must(os.ReadFile("../internal/spread/testdata/spread.json")), &cases))
	// One eigenvalue of these is 4 × 2e8, and the other three are 0.
	same := []float32{1e4, -1e4, 0, 0, 0, 0}
	for i, c := range append(cases, example{[][]float32{same, same, same, same}, (math.Log(8e8+1e-3) + 3*math.Log(1e-3)) / 4}) {
		l := newLab(t)
		got := l.apply(l.spec(fmt.Sprintf(`output "score" { value = eigenscore([for v in %s : tensor(v, "width")]) }`, table.JSON(c.Vectors))))
		equal(t, fmt.Sprint("case ", i), got.outputs["score"], any(c.EigenScore), cmpopts.EquateApprox(1e-6, 0))
	}
}

func TestMistakesOfShapeAreFoundWithoutWeights(t *testing.T) {
	for _, c := range [][]string{
		{`derive = { y = row.s.x + local.v }`, "(layer: 2, width: 32)", "(width: 3)"},
		{`derive = { y = dot(row.s.x, local.m, "head") }`, `both have the axis "head"`, "(layer: 2, width: 32)"},
		{`derive = { y = sum(row.s.x, "width") + sum(local.m, "width") }`, "(layer: 2)", "(layer: [3, 7])"},
		{`derive = { y = at(row.s.x, { layer = [1, 0] }) * model.lm.weights.mlp_input_gain }`, "layer: [1, 0]", "layer: 2"},
		{`derive = { y = at(row.s.x, { layer = 5 }) }`, "layer", "5"},
		{`derive = { y = row.s.x.width }`, "Choose from it with at()"},
		{`derive = { y = row.s.x * [1, 2] }`, "a list is not a tensor"},
		{`derive = { y = row.s.z * row.s.x }`, `no attribute "z"`},
		{`derive = { y = row.s.x && at(row.s.x, { lair = 1 }) }`, `no axis "lair"`},
		{`filter = row.s.x > 0`, "tensor"},
		{`intervention { set = local.v }`, "(width: 3)", "(width: 32)"},
		{`intervention { set = x * tensor([1, 2], "extra") }`, "extra"},
		{`intervention { set = sum(x) > 0 ? x : 0 }`, "where()"},
		{`intervention { set = capture.lat }`, `no capture named "lat"`},
		{"capture \"late\" { layer = 1 }\nintervention {\nlayer = 0\nset = capture.late\n}", `"late" cannot be read here`},
		{"intervention { set = x + sum(capture.x) }", "is of other tokens"},
		{"capture \"y\" {\ntoken = 0\nvalue = svd(x, \"layer\", \"width\").values\n}", "only outside the pass"},
	} {
		l := newLab(t)
		must(0, os.Remove(filepath.Join(l.copyModel("gpt2"), "model.safetensors")))
		hooks, after := c[0], ""
		if strings.HasPrefix(c[0], "derive") || strings.HasPrefix(c[0], "filter") {
			hooks, after = "", c[0]
		}
		err := dsl.Validate(t.Context(), l.spec(smallTensors+fmt.Sprintf(`
model "lm" { source = "gpt2" }
table "one" { cross = { n = [1] } }
score "s" {
  over   = table.one
  model  = model.lm
  prompt = "ab"
  capture "x" { token = "last_prompt" }
  %s
}
table "after" {
  over = score.s
  %s
}`, hooks, after)), l.Options)
		t.Run(c[0], func(t *testing.T) {
			mentions(t, err, append(c[1:], "spec.hcl line")...)
			equal(t, "errors", strings.Count(err.Error(), "Error: "), 1)
		})
	}
}

// The activations are proven against transformers elsewhere, so weights that turn one site into the next are the right ones.
func TestWeightsMakeTheirSitesInEveryFamily(t *testing.T) {
	for _, model := range []string{"gpt2", "llama-biased", "qwen2", "phi3", "gemma2", "gpt-neox", "falcon-40b", "granite", "mixtral", "gpt-oss"} {
		gaps := map[string]string{
			"key":    `dot(local.s.attention_input, local.w.key, "width") + local.w.key_bias - local.s.key`,
			"query":  `dot(local.s.attention_input, local.w.query, "width") + local.w.query_bias - local.s.query`,
			"value":  `dot(local.s.attention_input, local.w.value, "width") + local.w.value_bias - local.s.value`,
			"heads":  `unit(dot(local.s.head, local.w.attention_out, "head_width"), "width") - unit(local.s.head_out, "width")`,
			"logits": `unembed(model.lm, final_norm(model.lm, at(local.s.residual, { layer = -1 }))) - local.s.logits`,
			"parts":  `2 * final_norm(model.lm, local.s.residual / 2, local.s.residual) + local.w.final_norm_bias - final_norm(model.lm, local.s.residual)`,
			"mlp":    `(dot(local.s.mlp_input, local.w.mlp_pre, "width") + local.w.mlp_pre_bias - local.s.mlp_pre) * (local.s.mlp_pre != 0)`,
		}
		captures, outputs := "", ""
		for _, site := range strings.Fields("attention_input query key value head head_out mlp_input mlp_pre residual logits") {
			captures += fmt.Sprintf("capture %q {\nsite = %[1]q\ntoken = 2\n}\n", site)
		}
		for name, gap := range gaps {
			outputs += fmt.Sprintf("output %q { value = max(abs(%s)) }\n", name, gap)
		}
		l := newLab(t)
		for name, gap := range l.apply(l.spec(fmt.Sprintf(`
model "lm" { source = %q }
table "one" { cross = { n = [1] } }
score "s" {
  over   = table.one
  model  = model.lm
  prompt = [5, 6, 7]
  %s
}
locals {
  s = rows(score.s)[0].s
  w = model.lm.weights
}
%s`, l.copyWithTokenizer(model), captures, outputs))).outputs {
			if !(table.AsFloat(gap) < 1e-4) {
				t.Errorf("%s: %s is out by %v", model, name, gap)
			}
		}
	}
}

func TestTensorsGoToTheResultsAndComeBack(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(`
model "lm" { source = "MODELS/gpt2" }
table "texts" { cross = { ids = [[5, 6], [5, 6, 7]] } }
score "s" {
  over         = table.texts
  model        = model.lm
  prompt       = [4]
  continuation = row.ids
  capture "x" {
    layers = [1]
    token  = "continuation"
    value  = norm(x, "width")
  }
}
table "t" {
  over   = score.s
  derive = { mean = mean(row.s.log_probs), even = tensor(length(row.ids), { head = [0, 4] }) }
}
plot "p" { tensor = model.lm.weights.attention_input_gain }
output "means" { value = [for r in rows(table.t) : r.mean - r.s.mean_log_prob] }
output "x" { value = rows(score.s)[1].s.x }`))
	equal(t, "mean(log_probs)", r.outputs["means"], any([]any{0.0, 0.0}), cmpopts.EquateApprox(0, 1e-6))
	ragged := must(safetensors.Open(filepath.Join(r.dir, "tensors/score.s.safetensors")))
	defer ragged.Close()
	equal(t, "the axes", ragged.Metadata()["s.x/1.axes"], `[{"name":"token","size":3,"coordinates":[1,2,3],"prompt_tokens":1},{"name":"layer","size":1,"coordinates":[1]}]`)
	if !strings.Contains(string(r.file("plots/p.svg")), "Layer") {
		t.Error("the plot does not name its axes")
	}

	back := l.apply(l.spec(fmt.Sprintf(`
tensors "ragged" { source = "%s/tensors/score.s.safetensors" }
tensors "even" { source = "%[1]s/tensors/table.t.safetensors" }
tensors "npz" {
  source = "%s/gemma-scope-2b-pt-mlp/layer_1/width_16k/l0_7/params.npz"
  axes   = { W_enc = ["width", "latent"] }
}
tensors "twin" {
  source = "%[2]s"
  file   = "gemma-scope-2-1b-pt/resid_post/layer_1/params.safetensors"
  axes   = { w_enc = ["width", "latent"] }
}
output "x" { value = tensors.ragged["s.x/1"] }
output "even" { value = at(tensors.even.even, { head = 4 }) }
output "equal" { value = sum(tensors.npz.W_enc == tensors.twin.w_enc) }`, filepath.ToSlash(r.dir), autoencodersDir)))
	equal(t, "what is read back", back.outputs, map[string]any{"x": r.outputs["x"], "even": []any{2.0, 3.0}, "equal": 256.0})
}

func TestTheConsoleShowsATensorsAxes(t *testing.T) {
	l := newLab(t)
	spec := l.spec(smallTensors)
	var out strings.Builder
	must(0, dsl.Console{In: strings.NewReader("local.m / 2\nsum(local.m)\n"), Out: &out}.Run(t.Context(), spec, l.Options))
	equal(t, "values", out.String(), "(layer: [3, 7], width: 3) [[0.5, 1, 1.5], [2, 3, 2.5]]\n21\n")
}
