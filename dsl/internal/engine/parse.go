package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/secret"
)

const (
	maxSpecBytes = 1 << 20
	maxNesting   = 200
)

// Spec is a parsed experiment whose references all resolve.
type Spec struct {
	request   Request
	path      string
	files     map[string]*hcl.File
	nodes     []*node // each after those it depends on
	byAddress map[string]*node
	inputs    map[string]input
	top       *module
	modules   map[string]*module // by prefix
	targets   []string
	secrets   *secret.Set
	sensitive map[*node]bool // variables and outputs that say so, and the values made from those alone
}

// A Request names a spec, and sets its variables. Values in Vars override those in
// VarFiles, and later files override earlier ones.
type Request struct {
	Path     string
	VarFiles []string
	Vars     map[string]string
	// Sources has the files as they were first read, so that a cluster's jobs do not see later edits.
	Sources map[string][]byte
}

// Load parses a spec, resolves its references and sets its variables.
func Load(ctx context.Context, r Request) (*Spec, error) {
	if r.Sources == nil {
		r.Sources = map[string][]byte{}
	}
	s := &Spec{
		request: r, path: r.Path, top: &module{path: r.Path}, modules: map[string]*module{},
		files: map[string]*hcl.File{}, byAddress: map[string]*node{}, inputs: map[string]input{},
		secrets: &secret.Set{}, sensitive: map[*node]bool{},
	}
	diags := s.declare(s.top)
	if !diags.HasErrors() {
		diags = s.link()
	}
	if !diags.HasErrors() {
		diags = s.setVariables(r.VarFiles, r.Vars)
	}
	if diags.HasErrors() {
		return nil, s.mistake(diags)
	}
	s.surveySecrets(ctx)
	return s, nil
}

func (s *Spec) parseFile(path string) (*hclsyntax.Body, hcl.Diagnostics) {
	source, read := s.request.Sources[path]
	if !read {
		var err error
		if source, err = readSource(path); err != nil {
			return nil, placeless("Cannot read the file", "%v.", err)
		}
		s.request.Sources[path] = source
	}
	s.files[path] = &hcl.File{Bytes: source}

	if diags := checkNesting(source, path); diags != nil {
		return nil, diags
	}
	file, diags := lang.ParseFile(source, path)
	s.files[path] = file
	return file.Body.(*hclsyntax.Body), diags
}

// checkNesting comes before the parser, which recurses.
func checkNesting(source []byte, path string) hcl.Diagnostics {
	tokens, _ := hclsyntax.LexConfig(source, path, hcl.InitialPos)
	depth := 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if depth++; depth > maxNesting {
				return lang.Errorf(token.Range, "Nested too deeply", "Brackets may nest %d deep.", maxNesting)
			}
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(depth-1, 0)
		}
	}
	return nil
}

func readSource(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, maxSpecBytes+1))
	if len(source) > maxSpecBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB; put data in a dataset", path, maxSpecBytes>>20)
	}
	// A prompt in a heredoc must not change with the editor's line endings.
	return bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n")), err
}

// declare makes the nodes of a module's files.
func (s *Spec) declare(m *module) hcl.Diagnostics {
	blocks, diags := s.blocksOf(m, m.path)
	edits, more := readEdits(blocks)
	diags = append(diags, more...)
	for _, block := range blocks {
		schema := Schemas[slices.IndexFunc(Schemas, func(s *step.Schema) bool { return s.Type == block.Type })]
		if schema == editSchema {
			continue
		} else if schema == moduleSchema {
			diags = append(diags, s.call(m, block)...)
			continue
		}
		if m != s.top && !schema.Named && schema != localsSchema {
			diags = append(diags, lang.Errorf(block.DefRange, "Unexpected block", "A module cannot have a %s block. Move it to the spec.", block.Type)...)
			continue
		}
		nodes, more := parseBlock(schema, block, edits)
		diags = append(diags, more...)
		for _, n := range nodes {
			n.module = m
			if first := s.byAddress[n.address()]; first != nil {
				diags = append(diags, step.Duplicate(n.address(), n.at, first.at)...)
				continue
			}
			s.byAddress[n.address()], s.nodes = n, append(s.nodes, n)
		}
	}
	return diags
}

func parseBlock(schema *step.Schema, block *hcl.Block, edits edits) (nodes []*node, diags hcl.Diagnostics) {
	if schema == localsSchema {
		attributes, diags := block.Body.JustAttributes()
		for _, a := range inSourceOrder(attributes) {
			nodes = append(nodes, &node{root: localRoot, name: a.Name, schema: schema, at: a.NameRange, expr: a.Expr})
		}
		return nodes, diags
	}
	var extra []step.Attribute
	if isStep(schema) {
		extra = append(extra, ForEach)
	}
	body, diags := schema.Parse(block, extra...)
	n := &node{root: schema.Type, name: body.Name, schema: schema, at: body.Range, body: body}
	if schema == variableSchema {
		n.root = variableRoot
	}
	if forEach := body.Attributes[ForEach.Name]; forEach != nil {
		n.forEach = forEach.Expr
	}
	if schema == functionSchema && !diags.HasErrors() {
		diags = readFunction(n)
	}
	return []*node{n}, slices.Concat(diags, body.CheckName(), edits.expand(body))
}

func inSourceOrder(attributes hcl.Attributes) []*hcl.Attribute {
	return slices.SortedFunc(maps.Values(attributes), func(a, b *hcl.Attribute) int {
		return cmp.Compare(a.Range.Start.Byte, b.Range.Start.Byte)
	})
}
