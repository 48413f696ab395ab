package lsp

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"lmx/dsl/internal/blocks"
	"lmx/dsl/internal/engine"
	"lmx/dsl/internal/graph"
	"lmx/dsl/internal/step"
)

// fileSchema is that of a whole spec.
var fileSchema = &step.Schema{Blocks: graph.Schemas}

var blockHeader = regexp.MustCompile(`(?m)^([a-z]+) *("[^"\n]*" *)?\{`)

// blockStarts cuts a text before each top-level block. It goes by the start of lines, so an open bracket spoils only its own block.
func blockStarts(text string) []int {
	starts := []int{0}
	for _, match := range blockHeader.FindAllStringSubmatchIndex(text, -1) {
		if nestedSchema(fileSchema, text[match[2]:match[3]]) != nil {
			starts = append(starts, match[0])
		}
	}
	return append(starts, len(text))
}

// withoutBrokenBlocks blanks the blocks that do not parse. All else keeps its place.
func withoutBrokenBlocks(text string) string {
	mended, starts := []byte(text), blockStarts(text)
	for i, start := range starts[:len(starts)-1] {
		if syntaxMistakes(text[start:starts[i+1]], "") == nil {
			continue
		}
		for at := start; at < starts[i+1]; at++ {
			if mended[at] != '\n' {
				mended[at] = ' '
			}
		}
	}
	return string(mended)
}

func nestedSchema(parent *step.Schema, blockType string) *step.Schema {
	if at := slices.IndexFunc(parent.Blocks, func(s *step.Schema) bool { return s.Type == blockType }); at >= 0 {
		return parent.Blocks[at]
	}
	return nil
}

// A body is the inside of a block, or of an object that stands for one.
type body struct {
	schema *step.Schema
	label  string
	// each, if set, is the schema of every member, as in capture = { NAME = { … } }.
	each *step.Schema
	// written has the text of each attribute's value.
	written map[string]string

	words     []string // of the statement so far, before any equals sign
	attribute string   // whose value is being read
}

// attributes are those that the body may have.
func (b *body) attributes() []step.Attribute {
	switch {
	case b.schema.Type == "edit":
		return blocks.Intervention.Attributes
	case b.schema == graph.ModuleSchema || graph.IsStep(b.schema):
		return append(slices.Clip(b.schema.Attributes), graph.ForEach)
	}
	return b.schema.Attributes
}

// attributeNamed returns the zero attribute if there is none.
func (b *body) attributeNamed(name string) step.Attribute {
	if at := slices.IndexFunc(b.attributes(), func(a step.Attribute) bool { return a.Name == name }); at >= 0 {
		return b.attributes()[at]
	}
	return step.Attribute{}
}

// opened returns the body that a brace opens here, or nil if it opens a plain object.
func (b *body) opened() *body {
	inner := &body{schema: &step.Schema{}, written: map[string]string{}}
	isInline := b.attribute != ""
	if len(b.words) > 1 {
		inner.label = b.words[1]
	}
	var schema *step.Schema
	if len(b.words) > 0 {
		schema = nestedSchema(b.schema, b.words[0])
	}
	switch {
	case isInline && (b.written[b.attribute] != "" || schema == nil && b.each == nil):
		return nil
	case b.each != nil:
		inner.schema = b.each
	case isInline && schema.Named:
		inner.each = schema
	case schema != nil:
		inner.schema = schema
	}
	return inner
}

// A bracket is open, and has a body if it is a block's.
type bracket struct {
	*body
	isText bool
}

// A reader follows a block's tokens.
type reader struct{ open []bracket }

func (r *reader) bodies() (bodies []*body) {
	for _, b := range r.open {
		if b.body != nil {
			bodies = append(bodies, b.body)
		}
	}
	return bodies
}

func (r *reader) read(token hclsyntax.Token) {
	bodies, last := r.bodies(), r.open[len(r.open)-1]
	b, text := bodies[len(bodies)-1], string(token.Bytes)
	switch token.Type {
	case hclsyntax.TokenOBrace:
		if r.open = append(r.open, bracket{}); last.body != nil {
			r.open[len(r.open)-1].body = b.opened()
		}
	case hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
		r.open = append(r.open, bracket{})
	case hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc:
		r.open = append(r.open, bracket{isText: true})
	case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc:
		if r.open = r.open[:max(1, len(r.open)-1)]; last.body != nil {
			return
		}
	case hclsyntax.TokenNewline, hclsyntax.TokenComma, hclsyntax.TokenComment:
		if last.body != nil && !bytes.HasPrefix(token.Bytes, []byte("/*")) {
			b.words, b.attribute = nil, ""
			return
		}
	case hclsyntax.TokenEqual:
		if last.body != nil && b.attribute == "" && len(b.words) > 0 {
			b.attribute, b.written[b.words[0]] = b.words[0], ""
			return
		}
	case hclsyntax.TokenIdent, hclsyntax.TokenQuotedLit:
		if b.attribute == "" {
			b.words = append(b.words, text)
		}
	}
	if b.attribute != "" {
		b.written[b.attribute] += text
	}
}

// A cursor is a place in a document, with what surrounds it.
type cursor struct {
	*engine.Draft
	path, text string
	// The word under it runs from start to end.
	start, offset, end int
	// bodies go from the file's to the innermost.
	bodies []*body
	// attribute is the one whose value it is in.
	attribute string
	// isFirstWord is set where the name of an attribute or a block belongs.
	isFirstWord, inText, inComment bool
}

func isWordByte(char byte) bool {
	return char == '_' || char >= 0x80 || '0' <= char && char <= '9' || 'a' <= char|0x20 && char|0x20 <= 'z'
}

func (d *document) cursorAt(at position) *cursor {
	c := &cursor{Draft: d.latestDraft(), path: d.path, text: d.text, offset: offsetOf(d.text, at)}
	for c.start = c.offset; c.start > 0 && isWordByte(c.text[c.start-1]); c.start-- {
	}
	for c.end = c.offset; c.end < len(c.text) && isWordByte(c.text[c.end]); c.end++ {
	}
	starts := blockStarts(c.text)
	next, _ := slices.BinarySearch(starts[:len(starts)-1], c.offset+1)
	from := starts[next-1]
	tokens, _ := hclsyntax.LexConfig([]byte(c.text[from:starts[next]]), "", hcl.InitialPos)
	r := &reader{[]bracket{{body: &body{schema: fileSchema, written: map[string]string{}}}}}
	for _, token := range tokens {
		if c.bodies == nil && (from+token.Range.End.Byte > c.start || token.Type == hclsyntax.TokenEOF) {
			c.stop(r)
			c.inComment = token.Type == hclsyntax.TokenComment && from+token.Range.Start.Byte < c.offset
		}
		r.read(token) // to the block's end, since its `over` may come later
	}
	return c
}

func (c *cursor) stop(r *reader) {
	last := r.open[len(r.open)-1]
	c.bodies = r.bodies()
	c.attribute, c.inText = c.body().attribute, last.isText
	c.isFirstWord = last.body != nil && last.words == nil
}

func (c *cursor) body() *body  { return c.bodies[len(c.bodies)-1] }
func (c *cursor) word() string { return c.text[c.start:c.end] }

// line returns the cursor's line up to its word.
func (c *cursor) line() string {
	return c.text[strings.LastIndexByte(c.text[:c.start], '\n')+1 : c.start]
}
