package lang

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Besides a spec's variables, a scope holds lmx's own notes, under names that no spec can spell.
// So one goroutine at a time may use it.
var noteType = cty.Capsule("note", reflect.TypeFor[any]())

const contextNote = "#context"

func putNote(scope *hcl.EvalContext, name string, note any) {
	if scope.Variables == nil {
		scope.Variables = map[string]cty.Value{}
	}
	scope.Variables[name] = cty.CapsuleVal(noteType, &note)
}

func getNote[T any](scope *hcl.EvalContext, name string) (note T, found bool) {
	v, found := scope.Variables[name]
	if found {
		note = (*v.EncapsulatedValue().(*any)).(T)
	}
	return note, found
}

// Infinity is a name that every scope has.
const Infinity = "inf"

// NewScope returns a scope with every function and the given variables.
func NewScope(variables map[string]cty.Value) *hcl.EvalContext {
	all := map[string]cty.Value{Infinity: cty.PositiveInfinity}
	maps.Copy(all, variables)
	return &hcl.EvalContext{Variables: all, Functions: functionsByName}
}

// WithContext returns a scope whose evaluations stop when ctx ends. What they give is then unknown.
func WithContext(ctx context.Context, scope *hcl.EvalContext) *hcl.EvalContext {
	scope = scope.NewChild()
	putNote(scope, contextNote, ctx)
	return scope
}

// interrupted reports whether ctx has ended. It is cheap enough for every row and item.
func interrupted(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return true
	default:
		return false
	}
}

func contextOf(scope *hcl.EvalContext) context.Context {
	for ; scope != nil; scope = scope.Parent() {
		if ctx, found := getNote[context.Context](scope, contextNote); found {
			return ctx
		}
	}
	return context.Background()
}

var noteNames atomic.Int64

func newNoteName() string { return "#" + strconv.FormatInt(noteNames.Add(1), 10) }

// once computes an expression once for all the rows and items that it does not read. Nothing is
// computed early, so an error in a branch that is not taken stays as silent as ever.
func once(reads []string, m meaning) meaning {
	type result struct {
		value cty.Value
		diags hcl.Diagnostics
	}
	name := newNoteName()
	return func(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		r := remember(scope, reads, name, func() (r result) {
			r.value, r.diags = m(scope)
			return r
		})
		return r.value, copied(r.diags)
	}
}

// remember keeps a result in the innermost scope that it reads, so that it lasts exactly as long as it holds.
func remember[T any](scope *hcl.EvalContext, reads []string, name string, compute func() T) T {
	home := innermostWith(reads, scope)
	if home == scope || slices.Contains(reads, splatItem) { // HCL keeps a splat's item outside of any scope
		return compute()
	}
	note, found := getNote[T](home, name)
	if !found {
		note = compute()
		putNote(home, name, note)
	}
	return note
}

// innermostWith returns the innermost scope that sets any of the names, or else the outermost.
func innermostWith(names []string, scope *hcl.EvalContext) *hcl.EvalContext {
	for ; scope != nil && scope.Parent() != nil; scope = scope.Parent() {
		for _, name := range names {
			if _, sets := scope.Variables[name]; sets {
				return scope
			}
		}
	}
	return scope
}

// copied returns diagnostics that the caller may add to.
func copied(diags hcl.Diagnostics) (copies hcl.Diagnostics) {
	for _, d := range diags {
		copies = append(copies, new(*d))
	}
	return copies
}
