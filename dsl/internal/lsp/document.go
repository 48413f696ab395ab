package lsp

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"go.lsp.dev/uri"

	"lmx/dsl/internal/engine"
	"lmx/dsl/internal/graph"
	"lmx/dsl/internal/lang"
	"lmx/internal/download"
)

// A document is a file that the editor has open.
type document struct {
	uri        uri.URI
	path, text string
	// spec is the file that is checked: this one, or the one that includes it.
	spec    string
	cancel  context.CancelFunc
	checked chan struct{} // closed when the latest check has ended

	mutex sync.Mutex
	draft *engine.Draft
}

func newDocument(address uri.URI) *document {
	d := &document{uri: address, path: filepath.Clean(address.FsPath()), cancel: func() {}, checked: make(chan struct{})}
	d.spec, d.draft = includer(d.path), &engine.Draft{Graph: &graph.Graph{}}
	close(d.checked)
	return d
}

var includeSource = regexp.MustCompile(`(?m)^include\s*\{\s*source\s*=\s*"([^"]+)"`)

// includer returns the first spec beside or above a file that includes it, or else the file. A part makes no sense alone.
func includer(path string) string {
	for _, dir := range []string{filepath.Dir(path), filepath.Dir(filepath.Dir(path))} {
		entries, _ := os.ReadDir(dir) // an unsaved file may have no folder
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) != ".hcl" {
				continue
			}
			text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
			for _, match := range includeSource.FindAllSubmatch(text, -1) {
				if filepath.Join(dir, string(match[1])) == path {
					return filepath.Join(dir, entry.Name())
				}
			}
		}
	}
	return path
}

// change takes a new text, and checks it in the background.
func (s *server) change(d *document, text string) {
	d.cancel()
	ctx, cancel := context.WithCancel(s.life)
	before, checked := d.checked, make(chan struct{})
	text = strings.ReplaceAll(text, "\r\n", "\n") // which moves no position
	d.text, d.cancel, d.checked = text, cancel, checked
	request := graph.Request{Path: d.spec, Sources: map[string][]byte{}}
	for _, open := range s.documents {
		request.Sources[open.path] = []byte(open.text)
	}
	s.checks.Go(func() {
		defer close(checked)
		syntax := syntaxMistakes(text, d.path)
		onlySyntax := syntax != nil || strings.HasSuffix(d.path, ".vars.hcl")
		if onlySyntax {
			s.publish(ctx, d, d.diagnostics(text, syntax, func(text string) string { return text }))
			request.Sources[d.path] = []byte(withoutBrokenBlocks(text))
		}
		if <-before; ctx.Err() != nil {
			return
		}
		draft, err := engine.CheckDraft(ctx, request, s.cacheDir)
		if err != nil {
			return // it was overtaken
		}
		if d.learn(draft, syntax != nil); !onlySyntax {
			s.publish(ctx, d, d.diagnostics(text, draft.Mistakes, draft.Secrets.HideSetting))
		}
	})
}

// learn keeps from the draft before what a mistake hides in this one, since the block that is being typed is the one that needs help.
func (d *document) learn(draft *engine.Draft, lacksBlocks bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for root, earlier := range d.draft.Values {
		values := maps.Clone(earlier)
		maps.Copy(values, draft.Values[root])
		maps.DeleteFunc(values, func(name string, _ cty.Value) bool {
			_, isDeclared := draft.Declared[root+"."+name]
			return !isDeclared && !lacksBlocks
		})
		draft.Values[root] = values
	}
	d.draft = draft
}

func (d *document) latestDraft() *engine.Draft {
	select {
	case <-d.checked:
	case <-time.After(patience):
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.draft
}

func syntaxMistakes(text, path string) hcl.Diagnostics {
	if len(text) > graph.MaxSpecBytes {
		return lang.Errorf(hcl.Range{Filename: path}, "The file is too large", "A spec may have %d MiB; put data in a dataset.", graph.MaxSpecBytes>>20)
	}
	diags := graph.CheckNesting([]byte(text), path)
	if diags == nil {
		_, diags = lang.ParseFile([]byte(text), path)
	}
	return diags
}

// diagnostics puts a mistake in a module or an included file on the spec's first line.
func (d *document) diagnostics(text string, mistakes hcl.Diagnostics, hide func(string) string) (found []diagnostic) {
	for _, m := range lang.Distinct(mistakes) {
		one := diagnostic{Severity: severityError, Source: "lmx", Message: hide(m.Summary + ". " + lang.Readable(m.Detail))}
		if strings.Contains(m.Detail, download.ErrOffline.Error()) {
			one.Severity, one.Message = severityInformation, "This has not been downloaded, so what uses it is not checked. Run lmx validate once, and save."
		}
		switch at := m.Subject; {
		case at != nil && at.Filename == d.path:
			one.Range = spanOf(text, at.Start.Byte, at.End.Byte)
		case d.spec != d.path:
			continue
		case at != nil:
			one.Message = fmt.Sprintf("%s:%d: %s", at.Filename, at.Start.Line, one.Message)
		}
		found = append(found, one)
	}
	return found
}
