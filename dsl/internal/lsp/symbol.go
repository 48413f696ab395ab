package lsp

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/graph"
	"lmx/dsl/internal/lang"
	"lmx/internal/table"
)

// A symbol is what a reference, or a part of one, stands for.
type symbol struct {
	name, doc string
	// address is the declaration that it comes from.
	address string
	// It has a value if that is known before the run, and otherwise only a type.
	value cty.Value
	typ   table.Type
	// members, if not nil, stand for those of the value or type.
	members []symbol
}

const referencePattern = `[\pL_][\pL\pN_-]*(?:\.[\pL\pN_-]+|\[[^\[\]]*\])*`

var (
	wholeReference = regexp.MustCompile(`^` + referencePattern + `$`)
	beforeDot      = regexp.MustCompile(`(` + referencePattern + `)\.$`)
	referenceStep  = regexp.MustCompile(`\[[^\[\]]*\]|[^.\[]+`)
)

// owner returns what the cursor's word is a member of, which without a dot before it is the whole scope.
func (c *cursor) owner() (symbol, bool) {
	if match := beforeDot.FindStringSubmatch(c.line()); match != nil {
		return c.scope().follow(match[1])
	}
	return c.scope(), !strings.HasSuffix(c.line(), ".")
}

func (s symbol) follow(reference string) (_ symbol, found bool) {
	for _, step := range referenceStep.FindAllString(reference, -1) {
		switch members := s.parts(); {
		case step[0] != '[' || step[1] == '"' && !strings.Contains(step, "${"):
			at := slices.IndexFunc(members, func(m symbol) bool { return m.name == strings.Trim(step, `[]"`) })
			if at < 0 {
				return s, false
			}
			s = members[at]
		case s.typ.Kind == table.List:
			s = symbol{name: s.name, address: s.address, typ: *s.typ.Elem}
		case len(members) > 0:
			s = members[0] // the instances of a for_each are alike
		default:
			return s, false
		}
	}
	return s, true
}

func (s symbol) parts() (parts []symbol) {
	if s.members != nil {
		return s.members
	}
	if s.value == cty.NilVal || !s.value.IsKnown() || s.value.IsNull() || !s.value.Type().IsObjectType() {
		for _, f := range s.typ.Fields {
			parts = append(parts, symbol{name: f.Name, doc: f.Doc, address: s.address, typ: f.Type})
		}
		return parts
	}
	attributes := lang.OwnAttributes(s.value)
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		parts = append(parts, symbol{name: name, doc: fieldDoc(s.address, name), address: s.address, value: attributes[name], typ: lang.TypeOf(attributes[name])})
	}
	return parts
}

// fieldDoc is the manual's text on a field of a step's result.
func fieldDoc(address, name string) string {
	parts := strings.Split(address, ".")
	if schema := nestedSchema(fileSchema, parts[max(0, len(parts)-2)]); schema != nil {
		for _, yield := range schema.Yields {
			if at := slices.IndexFunc(yield.Fields, func(f table.Field) bool { return f.Name == name }); at >= 0 {
				return yield.Fields[at].Doc
			}
		}
	}
	return ""
}

// declarations has a member for each kind of block that the spec has, and in that one for each name.
func (c *cursor) declarations() (all symbol) {
	addresses := map[string]bool{}
	for address := range c.Declared {
		addresses[address] = strings.Count(address, ".") == 1
	}
	for root, values := range c.Values {
		for name := range values {
			addresses[root+"."+name] = true
		}
	}
	for _, address := range slices.Sorted(maps.Keys(addresses)) {
		root, name, _ := strings.Cut(address, ".")
		if !addresses[address] || root == graph.OutputSchema.Type || root == lang.FunctionRoot {
			continue
		}
		if len(all.members) == 0 || all.members[len(all.members)-1].name != root {
			all.members = append(all.members, symbol{name: root})
		}
		one := symbol{name: name, address: address, value: c.Values[root][name]}
		if schema := nestedSchema(fileSchema, root); schema != nil {
			one.doc = schema.Doc
		}
		if one.value != cty.NilVal {
			one.typ = lang.TypeOf(one.value)
		}
		all.members[len(all.members)-1].members = append(all.members[len(all.members)-1].members, one)
	}
	return all
}

// scope has all that an expression at the cursor may name.
func (c *cursor) scope() symbol {
	scope := c.declarations()
	attribute := c.body().attributeNamed(c.attribute)
	if attribute.PerRow {
		scope.members = append(scope.members, c.row(scope))
	}
	for _, name := range attribute.Provides {
		scope.members = append(scope.members, symbol{name: name})
	}
	if len(c.bodies) > 1 && c.bodies[1].written[graph.ForEach.Name] != "" {
		scope.members = append(scope.members, symbol{name: graph.EachRoot, members: []symbol{{name: "key", typ: table.String.Type()}, {name: "value"}}})
	}
	return scope
}

func (s symbol) tableAt(reference string) *table.Table {
	if found, ok := s.follow(reference); ok && wholeReference.MatchString(reference) && found.value != cty.NilVal {
		t, _ := lang.PeekTable(found.value)
		return t
	}
	return nil
}

// row has the columns of the nearest `over`, and those that the step adds before the cursor's attribute is read.
func (c *cursor) row(declared symbol) symbol {
	over := &table.Table{}
	for _, b := range c.bodies {
		over = cmp.Or(declared.tableAt(b.written["over"]), over)
	}
	block, columns := c.bodies[1], over.Columns
	isAfter := len(c.bodies) == 2 && (c.attribute == "derive" || c.attribute == "filter")
	if own := declared.tableAt(block.schema.Type + "." + block.label); own != nil && (isAfter || block.written["cross"] != "" || block.schema.Type == "table") {
		columns = over.With(slices.DeleteFunc(slices.Clone(own.Columns), func(column *table.Column) bool { return !isAfter && column.Name == block.label })...).Columns
	}
	row := symbol{name: lang.RowVariable, doc: "The current row.", members: []symbol{}}
	for _, column := range columns {
		address, _, _ := strings.Cut(column.Origin, "[")
		row.members = append(row.members, symbol{name: column.Name, address: address, typ: column.Type})
	}
	return row
}

// kind says what the symbol is in a few words, with a tensor's axes and a table's columns.
func (s symbol) kind() string {
	if s.value != cty.NilVal {
		if t, isTable := lang.PeekTable(s.value); isTable {
			return "table of " + strings.Join(t.RowType().FieldNames(), ", ")
		}
	}
	if parts := s.parts(); len(parts) > 0 {
		var names []string
		for _, part := range parts {
			names = append(names, part.name)
		}
		return "{" + strings.Join(names, ", ") + "}"
	}
	return typeName(s.typ)
}

func typeName(t table.Type) string {
	switch {
	case t.Kind == table.Unknown:
		return ""
	case t.Kind == table.List:
		return fmt.Sprintf("list(%s)", cmp.Or(symbol{typ: *t.Elem}.kind(), "any"))
	case t.Axes != nil:
		return "tensor " + lang.ShapeOf(t.Axes).String()
	}
	return t.String()
}
