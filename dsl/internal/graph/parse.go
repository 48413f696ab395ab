package graph

import (
	"bytes"
	"cmp"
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
	MaxSpecBytes = 1 << 20
	maxNesting   = 200
)

// A Graph is a parsed experiment whose references all resolve.
type Graph struct {
	Request   Request
	Path      string
	Files     map[string]*hcl.File
	Nodes     []*Node // each after those it depends on
	ByAddress map[string]*Node
	// Declared has the place of each node, module and edit, by its address.
	Declared  map[string]hcl.Range
	Inputs    map[string]input
	Top       *Module
	modules   map[string]*Module // by prefix
	Targets   []string
	Secrets   *secret.Set
	Sensitive map[*Node]bool // variables and outputs that say so, and the values made from those alone
}

// A Request names a spec, and sets its variables. Values in Vars override those in
// VarFiles, and later files override earlier ones.
type Request struct {
	Path     string
	VarFiles []string
	Vars     map[string]string
	// Sources has the files as they were first read, so that a cluster's jobs do not see later edits.
	Sources map[string][]byte
	// IsGenerated marks a spec that the user has not seen, so that messages do not quote it.
	IsGenerated bool
}

// Parse reads a spec, resolves its references and sets its variables.
func Parse(r Request) (*Graph, error) {
	g := newGraph(r)
	diags := g.declare(g.Top)
	if !diags.HasErrors() {
		diags = g.link()
	}
	if !diags.HasErrors() {
		diags = g.setVariables(r.VarFiles, r.Vars)
	}
	if diags.HasErrors() {
		return nil, g.Mistake(diags)
	}
	return g, nil
}

// ParseDraft is Parse for an editor. It goes on past mistakes, and a variable may lack a value.
// If a block itself is malformed, isWhole is false, and what else seems wrong may only follow from that.
func ParseDraft(r Request) (g *Graph, diags hcl.Diagnostics, isWhole bool) {
	g = newGraph(r)
	malformed := g.declare(g.Top)
	for _, n := range g.Nodes {
		var more hcl.Diagnostics
		if n.IsBroken {
			continue
		} else if more = g.LinkNode(n); n.Schema == VariableSchema && n.Module == g.Top && more == nil {
			if n.IsBroken = n.Body.Attributes["default"] == nil; !n.IsBroken {
				g.Inputs[n.Name], more = readVariable(n, nil, nil)
			}
		}
		n.IsBroken, diags = n.IsBroken || more.HasErrors(), append(diags, more...)
	}
	if diags = append(diags, g.sort()...); malformed.HasErrors() {
		return g, malformed, false
	}
	return g, diags, true
}

func newGraph(r Request) *Graph {
	if r.Sources == nil {
		r.Sources = map[string][]byte{}
	}
	return &Graph{
		Request: r, Path: r.Path, Top: &Module{Path: r.Path}, modules: map[string]*Module{},
		Files: map[string]*hcl.File{}, ByAddress: map[string]*Node{}, Declared: map[string]hcl.Range{}, Inputs: map[string]input{},
		Secrets: &secret.Set{}, Sensitive: map[*Node]bool{},
	}
}

func (g *Graph) parseFile(path string) (*hclsyntax.Body, hcl.Diagnostics) {
	source, read := g.Request.Sources[path]
	if !read {
		var err error
		if source, err = readSource(path); err != nil {
			return nil, placeless("Cannot read the file", "%v.", err)
		}
		g.Request.Sources[path] = source
	}
	g.Files[path] = &hcl.File{Bytes: source}

	if diags := CheckNesting(source, path); diags != nil {
		return nil, diags
	}
	file, diags := lang.ParseFile(source, path)
	g.Files[path] = file
	return file.Body.(*hclsyntax.Body), diags
}

// CheckNesting comes before the parser, which recurses.
func CheckNesting(source []byte, path string) hcl.Diagnostics {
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
	source, err := io.ReadAll(io.LimitReader(file, MaxSpecBytes+1))
	if len(source) > MaxSpecBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB; put data in a dataset", path, MaxSpecBytes>>20)
	}
	// A prompt in a heredoc must not change with the editor's line endings.
	return bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n")), err
}

// declare makes the nodes of a module's files.
func (g *Graph) declare(m *Module) hcl.Diagnostics {
	blocks, diags := g.blocksOf(m, m.Path)
	edits, more := readEdits(blocks)
	diags = append(diags, more...)
	for _, block := range blocks {
		schema := Schemas[slices.IndexFunc(Schemas, func(g *step.Schema) bool { return g.Type == block.Type })]
		if schema == editSchema || schema == ModuleSchema {
			g.Declared[m.Prefix+block.Type+"."+block.Labels[0]] = block.DefRange
		}
		if schema == editSchema {
			continue
		} else if schema == ModuleSchema {
			diags = append(diags, g.call(m, block)...)
			continue
		}
		if m != g.Top && !schema.Named && schema != LocalsSchema {
			diags = append(diags, lang.Errorf(block.DefRange, "Unexpected block", "A module cannot have a %s block. Move it to the spec.", block.Type)...)
			continue
		}
		nodes, more := parseBlock(schema, block, edits)
		diags = append(diags, more...)
		for _, n := range nodes {
			n.Module, n.IsBroken = m, more.HasErrors()
			if first := g.ByAddress[n.Address()]; first != nil {
				diags = append(diags, step.Duplicate(n.Address(), n.at, first.at)...)
				continue
			}
			g.ByAddress[n.Address()], g.Declared[n.Address()], g.Nodes = n, n.at, append(g.Nodes, n)
		}
	}
	return diags
}

func parseBlock(schema *step.Schema, block *hcl.Block, edits edits) (nodes []*Node, diags hcl.Diagnostics) {
	if schema == LocalsSchema {
		attributes, diags := block.Body.JustAttributes()
		for _, a := range inSourceOrder(attributes) {
			nodes = append(nodes, &Node{Root: localRoot, Name: a.Name, Schema: schema, at: a.NameRange, Expr: a.Expr})
		}
		return nodes, diags
	}
	var extra []step.Attribute
	if IsStep(schema) {
		extra = append(extra, ForEach)
	}
	body, diags := schema.Parse(block, extra...)
	n := &Node{Root: schema.Type, Name: body.Name, Schema: schema, at: body.Range, Body: body}
	if schema == VariableSchema {
		n.Root = VariableRoot
	}
	if forEach := body.Attributes[ForEach.Name]; forEach != nil {
		n.ForEach = forEach.Expr
	}
	if schema == FunctionSchema && !diags.HasErrors() {
		diags = readFunction(n)
	}
	return []*Node{n}, slices.Concat(diags, body.CheckName(), edits.expand(body))
}

func inSourceOrder(attributes hcl.Attributes) []*hcl.Attribute {
	return slices.SortedFunc(maps.Values(attributes), func(a, b *hcl.Attribute) int {
		return cmp.Compare(a.Range.Start.Byte, b.Range.Start.Byte)
	})
}
