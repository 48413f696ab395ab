package step

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/internal/store"
	"lmx/internal/table"
)

// Call is one call of a Build function.
type Call struct {
	Context context.Context
	Session *Session
	// Address names the block, and its for_each instance if it has one.
	Address string
	Scope   *hcl.EvalContext
	// Pending says that the call may only outline its result.
	Pending bool
	// Shard limits the rows of a ByRow block.
	Shard Shard
	// Part, if set, stands for the table that over names.
	Part *Part
	// DefaultSeed is the experiment's seed.
	DefaultSeed int
	// Resolve places a relative path that came from expr.
	Resolve func(expr hcl.Expression, path string) string

	Diagnostics hcl.Diagnostics
}

// Args is a block's attributes, checked and converted. Its getters return the
// zero value for an attribute that is null, or not known yet.
type Args struct {
	*Call
	Name   string
	Blocks []*Args
	// Over, if set, stands for the table that over names. IsFiltered says that the block's filter has been applied.
	Over       *table.Table
	IsFiltered bool

	body   *Body
	values map[string]cty.Value
}

// Decode evaluates a body's attributes, except those that are per row.
func (c *Call) Decode(body *Body) *Args {
	a := &Args{Call: c, Name: body.Name, body: body, values: map[string]cty.Value{}}
	for _, attribute := range body.Schema.Attributes {
		if !attribute.PerRow && !attribute.Literal {
			a.values[attribute.Name] = a.decode(attribute)
		}
	}
	for _, nested := range body.Blocks {
		a.Blocks = append(a.Blocks, c.Decode(nested))
	}
	return a
}

func (a *Args) decode(attribute Attribute) cty.Value {
	name := attribute.Name
	if a.Expr(name) == nil {
		return attribute.defaultValue()
	}
	v, diags := lang.Evaluate(a.Expr(name), a.Scope)
	if name == a.body.Schema.Lenient && !a.Pending && (diags.HasErrors() || v.IsNull()) {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	a.Report(diags)
	model, isHosted := lang.AsHandle[*Hosted](v)
	v, err := attribute.Type.Convert(v)
	switch {
	case err != nil && isHosted && attribute.Type.Name == "model":
		a.Errorf(name, "Not for a hosted model", "A %s block cannot use this model: %s. It can serve generate, and be a cluster's judge.", a.Type(), model.Lacks())
	case err != nil:
		a.Errorf(name, "Wrong type", "%q must be %s.", name, err)
	case !v.IsKnown():
	case v.IsNull() && attribute.Required && attribute.Type.Name != lang.Any.Name:
		a.Errorf(name, "Missing value", "%q must not be null.", name)
	case v.IsNull():
		return attribute.defaultValue()
	case attribute.OneOf != nil && !slices.Contains(attribute.OneOf, lang.AsText(v)):
		a.Errorf(name, "Invalid value", "%q cannot be %q.%s", name, lang.AsText(v), lang.Suggest(lang.AsText(v), attribute.OneOf))
	case attribute.Bound.holds != nil:
		a.checkBound(attribute, v)
	}
	return v
}

// checkBound checks a number, or each of a list.
func (a *Args) checkBound(attribute Attribute, v cty.Value) {
	switch name := attribute.Name; {
	case !v.IsKnown():
	case v.IsNull():
		a.Errorf(name, "Missing value", "%q must not hold a null.", name)
	case v.CanIterateElements():
		for _, item := range v.AsValueSlice() {
			a.checkBound(attribute, item)
		}
	default:
		if x, _ := v.AsBigFloat().Float64(); table.Number(x) == nil || !attribute.Bound.holds(x) {
			a.Errorf(name, "Invalid value", "%q must be %s, not %v.", name, attribute.Bound.Text, x)
		}
	}
}

// Report adds diagnostics to the call's.
func (c *Call) Report(diags hcl.Diagnostics) { c.Diagnostics = append(c.Diagnostics, diags...) }

// Failed reports whether the call has found a mistake.
func (c *Call) Failed() bool { return c.Diagnostics.HasErrors() }

// Ready reports whether Build should go on to compute its result.
func (c *Call) Ready() bool { return !c.Pending && !c.Failed() }

// Type returns the block's type.
func (a *Args) Type() string { return a.body.Schema.Type }

// Range returns the place of an attribute's value. If the attribute is not
// written, or name is empty, that is the block's header.
func (a *Args) Range(name string) hcl.Range {
	if given := a.body.Attributes[name]; given != nil {
		return given.Expr.Range()
	}
	return a.body.Range
}

// Errorf reports a mistake in the spec at Range(name).
func (a *Args) Errorf(name, summary, format string, args ...any) {
	a.Report(lang.Errorf(a.Range(name), summary, format, args...))
}

// Failure is an error of the run, not of the spec, with a place in the spec.
type Failure struct {
	Summary string
	At      hcl.Range
	Err     error
}

func (f *Failure) Error() string { return fmt.Sprintf("%s: %s: %v", f.At, f.Summary, f.Err) }
func (f *Failure) Unwrap() error { return f.Err }

// Fail returns a Failure at Range(name).
func (a *Args) Fail(name, summary string, err error) error {
	return &Failure{summary, a.Range(name), err}
}

// Expr returns an attribute as it is written, or nil.
func (a *Args) Expr(name string) hcl.Expression {
	if given := a.body.Attributes[a.body.Schema.Attribute(name).Name]; given != nil {
		return given.Expr
	}
	return nil
}

// Value returns an attribute, which may be null or unknown.
func (a *Args) Value(name string) cty.Value { return a.values[a.body.Schema.Attribute(name).Name] }

// Has reports whether an attribute is not null, or may not be.
func (a *Args) Has(name string) bool {
	if a.body.Schema.Attribute(name).PerRow {
		return a.IsSet(name)
	}
	return !a.Value(name).IsNull()
}

// IsSet is Has for what the spec says, without the default.
func (a *Args) IsSet(name string) bool {
	if a.Expr(name) == nil {
		return false
	}
	v, diags := a.Expr(name).Value(a.Scope)
	return usesRow(a.Expr(name)) || diags.HasErrors() || !v.IsNull()
}

// Known reports whether the values of all the attributes are known.
func (a *Args) Known(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !a.Value(name).IsWhollyKnown() })
}

func get[T any](a *Args, name string) T {
	v, _ := lang.FromCty(a.Value(name))
	typed, _ := v.(T)
	return typed
}

// String returns a string attribute.
func (a *Args) String(name string) string { return get[string](a, name) }

// Bool returns a bool attribute.
func (a *Args) Bool(name string) bool { return get[bool](a, name) }

// Float returns a number attribute.
func (a *Args) Float(name string) float64 { return get[float64](a, name) }

// Int returns a whole-number attribute.
func (a *Args) Int(name string) int { return int(a.Float(name)) }

// Strings returns a list of strings.
func (a *Args) Strings(name string) []string { return Items[string](get[any](a, name)) }

// Ints returns a list of whole numbers.
func (a *Args) Ints(name string) (ints []int) {
	for _, x := range Items[float64](get[any](a, name)) {
		ints = append(ints, int(x))
	}
	return ints
}

// Items returns the items of a list value, or nil for anything else.
func Items[T any](v any) (items []T) {
	list, _ := v.([]any)
	for _, item := range list {
		typed, _ := item.(T)
		items = append(items, typed)
	}
	return items
}

// Path returns a string attribute as a path from the working folder.
func (a *Args) Path(name string) string { return a.Resolve(a.Expr(name), a.String(name)) }

// Seed returns the block's seed attribute, or else the experiment's.
func (a *Args) Seed() int {
	if a.Has("seed") {
		return a.Int("seed")
	}
	return a.DefaultSeed
}

// Stream returns the seed of a random stream that belongs to this block and to
// parts. The instances of a for_each share their streams, so they are paired.
func (a *Args) Stream(parts ...any) uint64 {
	return store.KeyOf(a.Seed(), a.Type(), a.Name, parts).Uint64()
}

// Table returns a table attribute. It is never nil.
func (a *Args) Table(name string) *table.Table {
	if a.Over != nil && name == "over" {
		return a.Over
	} else if a.Part != nil && name == "over" {
		return a.Part.Table
	}
	t, ok := lang.AsTable(a.Value(name))
	if !ok {
		a.unknown(name)
		return table.New(nil).Outline()
	}
	return t
}

// Handle returns the handle that an attribute refers to.
func Handle[T any](a *Args, name string) (T, bool) {
	handle, ok := lang.AsHandle[T](a.Value(name))
	if !ok {
		a.unknown(name)
	}
	return handle, ok
}

func (a *Args) unknown(name string) {
	a.Errorf(name, "Unknown before the run", "Which block %q names must not depend on the results of the run.", name)
}

// Nested returns the nested blocks of one type, in order.
func (a *Args) Nested(blockType string) []*Args {
	return slices.DeleteFunc(slices.Clone(a.Blocks), func(b *Args) bool { return b.Type() != blockType })
}

// CheckName reports a block name that a reference could not spell.
func (a *Args) CheckName() { a.Report(a.body.CheckName()) }

// Any returns an attribute as a table's value.
func (a *Args) Any(name string) any { return get[any](a, name) }
