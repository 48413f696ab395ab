package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/uri"
)

// patience is how long a request waits for the check of the latest text. After that it answers from the one before.
const patience = 50 * time.Millisecond

type server struct {
	conn       jsonrpc2.Conn
	life       context.Context
	end        context.CancelFunc
	cacheDir   string
	documents  map[uri.URI]*document // only the connection's goroutine uses the map
	checks     sync.WaitGroup
	isShutDown atomic.Bool
}

// Serve answers an editor until it says exit, or the stream or ctx ends.
func Serve(ctx context.Context, stream io.ReadWriteCloser, cacheDir string) error {
	s := &server{conn: jsonrpc2.NewConn(jsonrpc2.NewStream(stream)), cacheDir: cacheDir, documents: map[uri.URI]*document{}}
	s.life, s.end = context.WithCancel(ctx)
	s.conn.Go(ctx, s.handle)
	var err error
	select {
	case <-s.conn.Done():
		err = s.conn.Err()
	case <-s.life.Done():
		if !s.isShutDown.Load() {
			err = errors.New("the editor did not shut the server down before its exit")
		}
	}
	s.end()
	_ = s.conn.Close() // the editor has gone, so nothing is left to deliver
	s.checks.Wait()
	return err
}

func (s *server) handle(_ context.Context, request *jsonrpc2.Request) (any, error) {
	result, err := s.answer(request.Method(), request.Params())
	if !request.IsCall() {
		return nil, nil // an error would end the connection, and a notification that is not understood is to be ignored
	}
	return result, err
}

func (s *server) answer(method string, raw []byte) (any, error) {
	switch method {
	case "initialize":
		return map[string]any{"capabilities": capabilities, "serverInfo": map[string]string{"name": "lmx"}}, nil
	case "shutdown":
		s.isShutDown.Store(true)
		return nil, nil
	case "exit":
		s.end()
		return nil, nil
	}
	action, isOfDocument := strings.CutPrefix(method, "textDocument/")
	if !isOfDocument {
		return nil, jsonrpc2.ErrMethodNotFound
	}
	var p params
	if err := json.Unmarshal(raw, &p); err != nil {
		return nil, jsonrpc2.NewError(jsonrpc2.InvalidParams, err.Error())
	}
	if action == "didOpen" {
		s.documents[p.TextDocument.URI] = newDocument(p.TextDocument.URI)
	}
	if d := s.documents[p.TextDocument.URI]; d != nil {
		return s.act(action, d, p)
	}
	return nil, jsonrpc2.NewError(jsonrpc2.InvalidParams, "the document is not open")
}

func (s *server) act(action string, d *document, p params) (any, error) {
	switch action {
	case "didOpen":
		s.change(d, p.TextDocument.Text)
	case "didChange":
		for _, change := range p.ContentChanges {
			s.change(d, change.Text)
		}
	case "didSave":
		for _, other := range s.documents { // any of them may use the file
			s.change(other, other.text)
		}
	case "didClose":
		d.cancel()
		delete(s.documents, d.uri)
		s.publish(s.life, d, nil)
	case "completion":
		return d.cursorAt(p.Position).complete(), nil
	case "hover":
		if text := d.cursorAt(p.Position).hover(); text != "" {
			return map[string]any{"contents": markdown(text)}, nil
		}
	case "definition":
		return d.cursorAt(p.Position).definition(), nil
	case "formatting":
		edits := []textEdit{}
		if formatted := string(hclwrite.Format([]byte(d.text))); formatted != d.text && syntaxMistakes(d.text, d.path) == nil {
			edits = append(edits, textEdit{spanOf(d.text, 0, len(d.text)), formatted})
		}
		return edits, nil
	default:
		return nil, jsonrpc2.ErrMethodNotFound
	}
	return nil, nil
}

// publish sends a document's diagnostics, unless the check that found them has been overtaken.
func (s *server) publish(check context.Context, d *document, found []diagnostic) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if check.Err() == nil {
		// If the editor cannot be reached, the connection ends and says why.
		_ = s.conn.Notify(s.life, "textDocument/publishDiagnostics", map[string]any{"uri": d.uri, "diagnostics": append([]diagnostic{}, found...)})
	}
}
