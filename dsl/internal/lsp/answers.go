package lsp

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"go.lsp.dev/uri"

	"lmx/dsl/internal/graph"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/manual"
	"lmx/runtime"
)

// An option is a word that could stand at the cursor. Completion lists them all; hover and definition take the one that is there.
type option struct {
	label, detail, doc string
	kind               int
	// inserted is what completing it writes, if that is more than the label.
	inserted string
	address  string
}

func (c *cursor) options() []option {
	switch {
	case c.inComment:
		return nil
	case c.isFirstWord:
		return c.statements()
	case c.attribute == "":
		return nil // in a block's header
	case c.inText:
		return c.choices("%s")
	}
	owner, found := c.owner()
	if !found {
		return nil
	}
	var options []option
	for _, member := range owner.parts() {
		one := option{label: member.name, detail: member.kind(), doc: member.doc, kind: kindField, address: member.address}
		if output := member.address + ".output." + member.name; c.Declared[output].Filename != "" {
			one.address = output
		}
		if owner.name == "" {
			one.kind = kindVariable
		}
		if hclsyntax.ValidIdentifier(member.name) {
			options = append(options, one)
		}
	}
	if owner.name == "" {
		options = slices.Concat(c.choices("%q"), options, c.functions())
	}
	return options
}

func (c *cursor) statements() (options []option) {
	b := c.body()
	add := func(name string, one option) {
		if _, isWritten := b.written[name]; !isWritten || name == c.word() {
			one.label, one.inserted, one.kind = name, name+" = ", kindProperty
			options = append(options, one)
		}
	}
	for _, a := range b.attributes() {
		add(a.Name, option{doc: manual.Attribute(a)})
	}
	for _, address := range slices.Sorted(maps.Keys(c.Declared)) {
		if name, isVariable := strings.CutPrefix(address, "module."+b.label+".var."); isVariable && b.schema == graph.ModuleSchema {
			add(name, option{doc: "A variable of the module.", address: address})
		}
	}
	for _, nested := range b.schema.Blocks {
		options = append(options, option{label: nested.Type, doc: manual.Block(nested), kind: kindBlock})
	}
	return options
}

// choices lists the values of an attribute that has only some, in a format that may add their quotes.
func (c *cursor) choices(format string) (options []option) {
	attribute := c.body().attributeNamed(c.attribute)
	for _, choice := range attribute.OneOf {
		one := option{label: fmt.Sprintf(format, choice), doc: manual.Attribute(attribute), kind: kindChoice}
		if site := runtime.Site(choice); attribute.Name == "site" && slices.Contains(runtime.Sites(), site) {
			one.doc = manual.Site(site)
		}
		options = append(options, one)
	}
	return options
}

// functions has one option for a name that is both a function of tensors and one of other values.
func (c *cursor) functions() (options []option) {
	add := func(call, doc string) {
		name, _, _ := strings.Cut(call, "(")
		entry := fmt.Sprintf("`%s`: %s", call, doc)
		if at := slices.IndexFunc(options, func(o option) bool { return o.label == name }); at >= 0 {
			options[at].doc += "\n\n" + entry
		} else {
			options = append(options, option{label: name, doc: entry, kind: kindFunction})
		}
	}
	for _, group := range lang.Functions {
		for _, f := range group.Functions {
			add(f.Call, f.Doc)
		}
	}
	for _, group := range lang.TensorFunctions {
		for _, f := range group.Functions {
			add(f.Call, f.Doc)
		}
	}
	for _, address := range slices.Sorted(maps.Keys(c.Declared)) {
		if name, isFunction := strings.CutPrefix(address, lang.FunctionRoot+"."); isFunction {
			options = append(options, option{label: name, doc: "A function of this spec.", kind: kindFunction, address: address})
		}
	}
	return options
}

func (c *cursor) complete() []completion {
	items := []completion{}
	for _, o := range c.options() {
		item := completion{Label: o.label, Kind: o.kind, Detail: o.detail, TextEdit: &textEdit{spanOf(c.text, c.start, c.offset), o.label}}
		if rest, _, _ := strings.Cut(c.text[c.offset:], "\n"); o.inserted != "" && strings.Trim(rest, " }") == "" {
			item.TextEdit.NewText = o.inserted
		}
		if o.doc != "" {
			item.Documentation = markdown(o.doc)
		}
		items = append(items, item)
	}
	return items
}

// chosen is the option that the cursor's word already is.
func (c *cursor) chosen() option {
	isCalled := strings.HasPrefix(c.text[c.end:], "(")
	for _, o := range c.options() {
		if o.label == c.word() && isCalled == (o.kind == kindFunction) {
			return o
		}
	}
	return option{}
}

func (c *cursor) hover() string {
	o := c.chosen()
	if o.detail == "" {
		return o.doc
	}
	// As code, since it has the names of the user's columns.
	return fmt.Sprintf("```\n%s: %s\n```\n\n%s", o.label, strings.ReplaceAll(o.detail, "\n", " "), o.doc)
}

func (c *cursor) definition() *location {
	if schema := c.body().schema; c.attribute == "source" && (schema == graph.ModuleSchema || schema.Type == "include") {
		if source, err := strconv.Unquote(c.body().written["source"]); err == nil && !filepath.IsAbs(source) {
			return &location{URI: uri.File(filepath.Join(filepath.Dir(c.path), source))}
		}
	}
	at, isDeclared := c.Declared[c.chosen().address]
	if !isDeclared {
		return nil
	}
	return &location{uri.File(at.Filename), spanOf(string(c.Request.Sources[at.Filename]), at.Start.Byte, at.End.Byte)}
}

var manualLink = regexp.MustCompile(`\[([^\[\]]+)\]\([^()]*(\.md|#)[^()]*\)`)

// markdown drops the manual's links, which lead nowhere from an editor.
func markdown(text string) *markup {
	return &markup{"markdown", strings.TrimSpace(manualLink.ReplaceAllString(text, "$1"))}
}
