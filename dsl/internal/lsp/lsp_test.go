package lsp

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/uri"
)

// An editor is a test's end of a server.
type editor struct {
	testing.TB
	conn      jsonrpc2.Conn
	published chan []diagnostic
	dir       string
	file      map[string]any
}

func newEditor(t testing.TB) *editor {
	ours, theirs := net.Pipe()
	e := &editor{TB: t, conn: jsonrpc2.NewConn(jsonrpc2.NewStream(ours)), published: make(chan []diagnostic, 100), dir: t.TempDir()}
	e.conn.Go(t.Context(), func(_ context.Context, request *jsonrpc2.Request) (any, error) {
		var p struct {
			Diagnostics []diagnostic `json:"diagnostics"`
		}
		err := json.Unmarshal(request.Params(), &p)
		e.published <- p.Diagnostics
		return nil, err
	})
	served := make(chan error)
	go func() { served <- Serve(context.WithoutCancel(t.Context()), theirs, filepath.Join(e.dir, "cache")) }()
	t.Cleanup(func() { _ = ours.Close(); <-served })
	// The model has no weights to read.
	for _, name := range []string{"config.json", "tokenizer.json", "tokenizer_config.json"} {
		text, err := os.ReadFile("../../../verify/testdata/models/llama/" + name)
		e.check(err)
		e.write("llama/"+name, string(text))
	}
	return e
}

func (e *editor) check(err error) {
	if e.Helper(); err != nil {
		e.Fatal(err)
	}
}

func (e *editor) write(name, text string) {
	e.check(os.MkdirAll(filepath.Dir(filepath.Join(e.dir, name)), 0o777))
	e.check(os.WriteFile(filepath.Join(e.dir, name), []byte(text), 0o666))
}

func (e *editor) open(name, text string) []diagnostic {
	e.file = map[string]any{"uri": uri.File(filepath.Join(e.dir, name)), "text": text}
	e.check(e.conn.Notify(e.Context(), "textDocument/didOpen", map[string]any{"textDocument": e.file}))
	return <-e.published
}

func (e *editor) change(text string) {
	e.check(e.conn.Notify(e.Context(), "textDocument/didChange", map[string]any{"textDocument": e.file, "contentChanges": []any{map[string]string{"text": text}}}))
	<-e.published
}

func ask[T any](e *editor, action string, at position) (result T) {
	_, err := e.conn.Call(e.Context(), "textDocument/"+action, map[string]any{"textDocument": e.file, "position": at}, &result)
	e.check(err)
	return result
}

// typeIn changes the document to a text in which ‸ marks the cursor.
func (e *editor) typeIn(text string) position {
	e.change(strings.Replace(text, "‸", "", 1))
	return positionOf(text, strings.Index(text, "‸"))
}

const spec = `variable "limit" { default = 3 }
model "lm" { source = "llama" }
dataset "qa" { rows = [{ question = "Why?", answers = ["So"] }] }
edit "damp" { multiply = 0.5 }
function "twice" {
  params = [x]
  result = 2 * x
}
module "part" { source = "module.hcl" }
generate "answer" {
  over     = dataset.qa
  model    = model.lm
  prompt   = row.question
  sampling = { n = 2 }
  capture "heads" {
    site  = "head"
    token = "last_prompt"
  }
}
`

func openSpec(t *testing.T) *editor {
	e := newEditor(t)
	e.write("module.hcl", "variable \"size\" { default = 1 }\noutput \"doubled\" { value = 2 * var.size }\n")
	if found := e.open("spec.hcl", spec); len(found) > 0 {
		t.Fatal(found)
	}
	return e
}

func TestCompletion(t *testing.T) {
	e := openSpec(t)
	const step = "score \"s\" {\n  over = generate.answer\n"
	for typed, want := range map[string]string{
		"gen‸":                                                    "generate model -over",
		step + "  pro‸":                                           "prompt capture for_each -over -generate",
		step + "  prompt = row.‸":                                 "question answers answer -text",
		step + "  prompt = \"😀 ${row.ans‸":                        "answer",
		step + "  prompt = row.answer[0].‸\n}":                    "text heads -question",
		step + "  prompt = up‸":                                   "upper twice row var softmax -output",
		step + "  max_tokens = ‸":                                 "var model -row",
		step + "  max_tokens = model.lm.‸":                        "layers weights -handle",
		step + "  max_tokens = module.part.‸":                     "doubled",
		step + "  prompt = \"plain ‸":                             "-upper -row",
		step + "  # row.‸":                                        "-question",
		step + "  capture \"c\" { site = \"‸":                     "residual head_out -upper",
		step + "  capture = { c = { ‸ } }\n}":                     "site token -prompt",
		step + "  intervention { use = edit.‸":                    "damp",
		step + "  intervention { set = ‸":                         "x row",
		"module \"part\" {\n ‸":                                   "source",
		"score \"s\" {\n  prompt = row.‸\n  over = dataset.qa\n}": "question -answer",
	} {
		var labels []string
		for _, item := range ask[[]completion](e, "completion", e.typeIn(spec+typed)) {
			labels = append(labels, item.Label)
		}
		for label := range strings.FieldsSeq(want) {
			if absent, isBarred := strings.CutPrefix(label, "-"); slices.Contains(labels, absent) == isBarred {
				t.Errorf("%q: want %s in %q", typed, label, labels)
			}
		}
	}
}

func TestHoverAndDefinition(t *testing.T) {
	e := openSpec(t)
	const step = "table \"t\" {\n  over = generate.answer\n  "
	for _, c := range []struct{ typed, hover, declared string }{
		{"sco‸re \"s\" {", "Measures how likely", ""},
		{step + "li‸mit = 1 }", "`limit`: whole number, at least 1", ""},
		{step + "limit = var.li‸mit", "limit: number", "spec.hcl:1"},
		{step + "derive = { a = row.answer[0].hea‸ds }\n}", "heads: tensor (layer: 2, head: 4, head_width: 16)", "spec.hcl:10"},
		{step + "derive = { a = row.answer[0].te‸xt }\n}", "The answer, without its stop", "spec.hcl:10"},
		{step + "derive = { a = row.que‸stion", "question: string", "spec.hcl:3"},
		{step + "limit = tw‸ice(1)", "A function of this spec", "spec.hcl:5"},
		{step + "limit = su‸m([1])", "`sum(t, axes)`", ""},
		{step + "limit = module.part.dou‸bled", "doubled: number", "module.hcl:2"},
		{"score \"s\" {\n  intervention = { use = edit.da‸mp", "Names the attributes of an intervention,", "spec.hcl:4"},
		{"score \"s\" {\n  intervention = { site = \"mlp_‸hidden\"", "Axes for each token: layer, neuron", ""},
		{"include { source = \"mod‸ule.hcl\" }", "", "module.hcl:1"},
	} {
		at, declared := e.typeIn(spec+c.typed), ""
		if found := ask[*location](e, "definition", at); found != nil {
			declared = fmt.Sprintf("%s:%d", filepath.Base(found.URI.FsPath()), found.Range.Start.Line+1)
		}
		if hover := ask[map[string]markup](e, "hover", at)["contents"].Value; !strings.Contains(hover, c.hover) || declared != c.declared {
			t.Errorf("%q: the hover is %q, and the definition %q", c.typed, hover, declared)
		}
	}
}

func TestAPartIsCheckedWithItsSpecAndAModuleAlone(t *testing.T) {
	e := newEditor(t)
	e.write("spec.hcl", "variable \"n\" { default = 1 }\ninclude { source = \"parts/more.hcl\" }\n")
	e.write("parts/more.hcl", "")
	if found := e.open("parts/more.hcl", "locals {\r\n  a = var.n + var.m\r\n}\r\n"); len(found) != 1 || found[0].Range != (span{position{1, 14}, position{1, 19}}) {
		t.Errorf("in a part: %+v", found)
	}
	if found := e.open("module.hcl", "variable \"rows\" {}\ntable \"t\" { over = var.rows }\n"); len(found) > 0 {
		t.Errorf("in a module: %+v", found)
	}
	if found := e.open("paper.vars.hcl", "limit = 3\n"); len(found) > 0 {
		t.Errorf("in a file of variables: %+v", found)
	}
}

func TestNothingIsFetched(t *testing.T) {
	hub := httptest.NewUnstartedServer(nil)
	hub.Config.ConnState = func(net.Conn, http.ConnState) { t.Error("the server was contacted") }
	hub.StartTLS()
	defer hub.Close()
	t.Setenv("HF_ENDPOINT", hub.URL)
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	found := newEditor(t).open("spec.hcl", `model "far" { source = "someone/model" }
dataset "listed" { source = "hf://datasets/someone/set/*.csv" }
dataset "linked" { source = "`+hub.URL+`/set.csv" }
model "lm" { source = "llama" }
output "size" { value = norm(model.lm.weights.unembedding) }
`)
	if len(found) != 3 || slices.ContainsFunc(found, func(d diagnostic) bool { return d.Severity != severityInformation }) {
		t.Errorf("%+v", found)
	}
}

// The longest shipped spec is cut off at many places, as if it were being typed.
func TestAnswersComeQuicklyInAHalfTypedSpec(t *testing.T) {
	e := newEditor(t)
	e.check(os.CopyFS(e.dir, os.DirFS("../../../experiments")))
	e.check(os.CopyFS(filepath.Join(e.dir, "HuggingFaceTB/SmolLM2-135M-Instruct"), os.DirFS(filepath.Join(e.dir, "llama"))))
	var name, longest string
	paths, _ := filepath.Glob(filepath.Join(e.dir, "*.hcl"))
	for _, path := range paths {
		if text, _ := os.ReadFile(path); len(text) > len(longest) {
			name, longest = filepath.Base(path), string(text)
		}
	}
	e.open(name, longest)
	var waits []time.Duration
	for end := 0; end < len(longest); end += 797 {
		at := e.typeIn(strings.ToValidUTF8(longest[:end], "") + "‸")
		for _, action := range []string{"completion", "hover", "definition", "formatting"} {
			start := time.Now()
			ask[any](e, action, at)
			waits = append(waits, time.Since(start))
		}
	}
	// Other tests share the processor, so the slowest answers say more of them.
	if slices.Sort(waits); waits[len(waits)/2] > 100*time.Millisecond {
		t.Errorf("in %s the answers took %v", name, waits)
	}
}
