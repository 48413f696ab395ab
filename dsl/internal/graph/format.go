package graph

import (
	"bytes"
	"os"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// Format returns a spec or a variable file as it is, and in HCL's standard layout with the same line endings.
func Format(path string) (original, formatted []byte, err error) {
	s := &Graph{Request: Request{Sources: map[string][]byte{}}, Files: map[string]*hcl.File{}}
	if _, diags := s.parseFile(path); diags.HasErrors() {
		return nil, nil, s.Mistake(diags)
	}
	if original, err = os.ReadFile(path); err != nil {
		return nil, nil, err
	}
	formatted = hclwrite.Format(s.Files[path].Bytes)
	if bytes.Contains(original, []byte("\r\n")) {
		formatted = bytes.ReplaceAll(formatted, []byte("\n"), []byte("\r\n"))
	}
	return original, formatted, nil
}
