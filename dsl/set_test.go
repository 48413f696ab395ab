package dsl_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
)

// edited generates, scores and takes a gradient under some hooks.
func edited(model, hooks string) string {
	return strings.ReplaceAll(fmt.Sprintf(`
model "lm" { source = %q }
locals { v = random({ width = model.lm.width }, 0) }
table "rows" { cross = { k = [0.5, 2], text = [[5, 6, 7], [5, 6, 7, 8, 9]] } }
generate "g" {
  over       = table.rows
  model      = model.lm
  prompt     = row.text
  max_tokens = 4
  ignore_eos = true
  HOOKS
}
score "s" {
  over         = table.rows
  model        = model.lm
  prompt       = row.text
  continuation = [10, 11]
  HOOKS
}
output "g" { value = [for r in rows(generate.g) : [r.g.ids, r.g.log_probs]] }
output "s" { value = rows(score.s)[*].s.log_probs }`, model), "HOOKS", strings.ReplaceAll(hooks, "; ", "\n"))
}

func TestASetDoesWhatTheBuiltInEditsDo(t *testing.T) {
	cases := [][3]string{
		{"llama", `add = local.v; scale = row.k`, `set = x + row.k * local.v`},
		{"t5", `encoder = true; token = 1; add = local.v`, `encoder = true; token = 1; set = x + local.v`},
		{"gpt2", `token = "last_prompt"; project_out = local.v`, `token = "last_prompt"; let = { u = unit(local.v) }; set = x - dot(x, let.u, "width") * let.u`},
		{"llama", `layers = [1]; multiply = row.k`, `set = where(layer == 1, row.k * x, x)`},
		{"llama", `token = 2; zero = true`, `set = x * (token.position != 2)`},
		{"qwen3", `site = "key"; heads = [0]; zero = true`, `site = "key"; set = x * (coordinates(x, "head") != 0)`},
		{"gemma2", `site = "attention_weights"; attended = 0; zero = true`, `site = "attention_weights"; set = x * (coordinates(x, "key") > 0)`},
		{"mixtral", `site = "router_logits"; experts = [1]; cut = true`, `site = "router_logits"; set = where(coordinates(x, "expert") == 1, -inf, x)`},
		{"llama", `site = "mlp_hidden"; neurons = [3, 9]; replace = [2]`, `site = "mlp_hidden"; neurons = [3, 9]; set = 2`},
		{"llama", `add = local.v; }; intervention {; multiply = row.k`, `set = x + local.v; }; intervention {; multiply = 2; }; intervention {; set = x * row.k / 2`},
		{"llama", `site = "logits"; multiply = row.k`, `site = "logits"; set = x * row.k`},
	}
	for _, device := range []string{"cpu", "sim"} {
		for _, c := range cases {
			t.Run(device+" "+c[2], func(t *testing.T) {
				t.Parallel()
				l := newLab(t)
				want := l.apply(l.spec(edited(l.copyWithTokenizer(c[0]), "intervention {; "+c[1]+"; }"))).outputs
				l.Device.Name, l.Device.DType = device, "f32"
				equal(t, "the results", l.apply(l.spec(edited(c[0], "intervention {; "+c[2]+"; }"))).outputs, want, cmpopts.EquateApprox(0, 1e-4))
			})
		}
	}
}

func TestASetReadsAnEarlierSiteOfItsOwnPass(t *testing.T) {
	l := newLab(t)
	skipped := l.apply(l.spec(edited(l.copyModel("llama"), `intervention {; site = "mlp_out"; layer = 1; zero = true; }`))).outputs
	restored := l.apply(l.spec(edited("llama", `capture "before" {; site = "residual_mid"; layer = 1; }; intervention {; layer = 1; set = capture.before; }`))).outputs
	equal(t, "the stream from before the MLP", restored, skipped)
}

func TestASetIsCachedByItsContent(t *testing.T) {
	l := newLab(t)
	l.copyModel("llama")
	apply := func(set string) *run { return l.apply(l.spec(edited("llama", "intervention {; "+set+"; }"))) }
	first := apply("set = x + row.k * local.v")
	if again := apply("let = { step = row.k * local.v }; set = (x + let.step)"); again.manifest.TokensComputed != 0 {
		t.Errorf("the same edit in other words computed %d tokens", again.manifest.TokensComputed)
	}
	for _, other := range []string{"set = x - row.k * local.v", "set = x + row.k * random({ width = model.lm.width }, 1)", "layer = 0; set = x + row.k * local.v"} {
		if fmt.Sprint(apply(other).outputs["s"]) == fmt.Sprint(first.outputs["s"]) {
			t.Errorf("%s gave the results of another edit", other)
		}
	}
}

func TestACompanionIsGivenTheSameAnswer(t *testing.T) {
	const spec = `
variable "other" {}
model "lm" { source = "MODELS/llama" }
model "other" { source = "MODELS/${var.other}" }
table "rows" { cross = { text = ["What is 2", "Why"] } }
generate "led" {
  over       = table.rows
  model      = model.lm
  prompt     = "unheeded"
  max_tokens = 20
  ignore_eos = true
  sampling { n = 3 }
  companion "leader" {
    model  = model.other
    prompt = row.text
  }
  intervention {
    site = "logits"
    set  = companion.leader
  }
}
score "alone" {
  over         = generate.led
  cross        = { answer = row.led }
  model        = model.other
  prompt       = row.text
  continuation = row.answer.ids
}
output "led" { value = rows(score.alone)[*].answer.log_probs }
output "alone" { value = rows(score.alone)[*].alone.log_probs }`
	for _, other := range []string{"llama", "gpt2"} {
		l := newLab(t)
		l.Device.BatchTokens = 5
		got := l.apply(l.spec(spec), "other="+other).outputs
		equal(t, "answers", len(got["led"].([]any)), 6)
		equal(t, "log-probabilities under "+other, got["led"], got["alone"], cmpopts.EquateApprox(0, 1e-5))
	}
	l := newLab(t)
	l.Vars = map[string]string{"other": "llama"}
	mentions(t, dsl.Validate(t.Context(), l.spec(strings.Replace(spec, `site = "logits"`, "", 1)), l.Options), `site = "logits"`)
}
