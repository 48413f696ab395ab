package dsl_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
	"lmx/internal/table"
)

var autoencodersDir = filepath.ToSlash(must(filepath.Abs("testdata/autoencoders")))

func TestAutoencodersAgreeWithTheirOwnLibraries(t *testing.T) {
	var want struct {
		X     [][]float64
		Cases map[string]map[string]any
	}
	must(0, json.Unmarshal(must(os.ReadFile(autoencodersDir+"/expected.json")), &want))
	equal(t, "layouts", len(want.Cases), 17)
	for folder, c := range want.Cases {
		x, order := fmt.Sprintf(`tensor(%s, ["sample", "width"])`, table.JSON(want.X)), `"width"`
		if c["site"] == "head" {
			x, order = fmt.Sprintf(`tensor([for v in %s : chunklist(v, 16)], ["sample", "head", "head_width"])`, table.JSON(want.X)), `"head", "head_width"`
		}
		l := newLab(t)
		got := l.apply(l.spec(fmt.Sprintf(`
model "lm" { source = "MODELS/gpt2" }
sae "s" {
  model       = model.lm
  source      = %q
  folder      = %q
  other_model = %v
}
locals { x = %s }
output "site" { value = sae.s.layer == 1 ? sae.s.site : null }
output "latents" { value = cells(transpose(encode(sae.s, local.x), ["sample", "latent"]))[*].value }
output "output" { value = cells(transpose(reconstruct(sae.s, local.x), ["sample", %s]))[*].value }`,
			autoencodersDir, folder, strings.HasPrefix(folder, "gemma"), x, order)))
		equal(t, folder, got.outputs, c, cmpopts.EquateApprox(1e-5, 1e-5))
	}
}

func TestAnAutoencoderIsRefusedWhereItDoesNotBelong(t *testing.T) {
	const spec = `
model "lm" { source = "MODELS/gpt2" }
sae "s" {
  model  = model.lm
  source = "FOLDER/gated"
}
table "one" { cross = { n = [1] } }
score "s" {
  over   = table.one
  model  = model.lm
  prompt = "ab"
  continuation = "c"
  intervention {
    layer = 1
    set   = reconstruct(sae.s, x)
  }
}`
	for _, c := range [][]string{
		{"layer = 1", "layer = 0", "made for residual in layer 1", "residual in layer 0"},
		{"layer = 1", "layer = 1\nsite = \"mlp_out\"", "made for residual in layer 1", "mlp_out in layer 1"},
		{"MODELS/gpt2", "MODELS/llama", `made for the model "gpt2-small"`, "other_model = true"},
		{"/gated\"", "/gated\"\nsite = \"mlp_hidden\"\nlayer = 1", "W_dec", "another model or site"},
		{"/gated", "/sparsify", "has none of sae_weights.safetensors"},
	} {
		l := newLab(t)
		path := l.spec(strings.ReplaceAll(strings.Replace(spec, c[0], c[1], 1), "FOLDER", autoencodersDir))
		mentions(t, dsl.Validate(t.Context(), path, l.Options), c[2:]...)
	}
}

// TransformerLens centres what a model with LayerNorm writes to its stream, so such an autoencoder must not see the mean.
func TestAnAutoencoderOfCentredWeightsIgnoresTheMean(t *testing.T) {
	l := newLab(t)
	must(0, os.CopyFS(filepath.Join(l.dir, "coder"), os.DirFS(autoencodersDir+"/standard")))
	l.write("coder/cfg.json", `{"d_in": 32, "d_sae": 8, "hook_point": "blocks.1.hook_resid_pre", "model_name": "gpt2-small"}`)
	got := l.apply(l.spec(fmt.Sprintf(`
model "lm" { source = "MODELS/gpt2" }
sae "old" {
  model  = model.lm
  source = "coder"
}
sae "plain" {
  model  = model.lm
  source = "%s/standard"
}
locals { x = random({ width = 32 }, 0) + 3 }
output "old" { value = reconstruct(sae.old, local.x) }
output "by_hand" { value = reconstruct(sae.plain, local.x - mean(local.x)) + mean(local.x) }`, autoencodersDir))).outputs
	equal(t, "the reconstruction", got["old"], got["by_hand"], cmpopts.EquateApprox(0, 1e-5))
}
