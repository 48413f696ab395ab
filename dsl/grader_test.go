package dsl_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"lmx/internal/table"
)

// Llama 2 learnt "[/INST] Yes", so its reply starts with ▁Yes, and the token Yes is another.
func TestTheGraderScoresTheTokensThatLlama2Writes(t *testing.T) {
	l := newLab(t)
	pieces := strings.Fields("<s> <pad> </s> ▁ [ ] / I N S T Y y e s n o es yes Yes no No ▁yes ▁Yes ▁no ▁No")
	ids := map[string]any{}
	for id, piece := range pieces {
		ids[piece] = int64(id)
	}
	l.copyModel("llama")
	l.write("llama/tokenizer.json", `{
"normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
"decoder": {"type": "Fuse"},
"model": {"type": "BPE", "vocab": `+table.JSON(ids)+`, "merges": ["e s", "y es", "Y es", "n o", "N o", "▁ yes", "▁ Yes", "▁ no", "▁ No"]}}`)
	l.write("llama/tokenizer_config.json", `{"chat_template":
"{% for m in messages %}{% if m.role == 'user' %}[INST] {{ m.content }} [/INST]{% else %} {{ m.content }} </s>{% endif %}{% endfor %}"}`)
	r := l.apply(l.spec(fmt.Sprintf(`
model "grader" { source = "./llama" }
table "t" { derive = { question = "I", answers = ["S"], answer = { text = "T" } } }
module "grader" {
  source   = %q
  answered = table.t
  model    = model.grader
  template = "%%s %%s %%s"
}
output "ids" { value = [for choice in rows(module.grader.table)[0].grade : [for id in choice.ids : id]] }
`, must(filepath.Abs("../experiments/modules/grader.hcl")))))
	equal(t, "the scored tokens", table.JSON(r.outputs["ids"]), fmt.Sprintf("[[%d],[%d],[%d],[%d]]", ids["▁yes"], ids["▁Yes"], ids["▁no"], ids["▁No"]))
}
