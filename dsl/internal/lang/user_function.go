package lang

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// FunctionRoot is the name under which a scope has the spec's own functions.
const FunctionRoot = "function"

// A userFunction is a function block, with the scope that its result reads.
type userFunction struct {
	params []string
	result hcl.Expression
	scope  *hcl.EvalContext
}

// typeConstructors are written as calls, in types such as list(string).
var typeConstructors = []string{"list", "set", "map", "tuple", "object", "optional"}

// IsReserved reports whether a function block cannot have a name.
func IsReserved(name string) bool { return isBuiltIn(name) || slices.Contains(typeConstructors, name) }

func isBuiltIn(name string) bool {
	_, isPlain := functionsByName[name]
	_, isOfTensors := tensorFunctionsByName[name]
	return isPlain || isOfTensors
}

// NewFunction checks a function for any arguments, and returns it as a scope holds it.
// Unless it is settled, a part of the value is unknown, like that of anything else that awaits the run.
func NewFunction(params []string, result hcl.Expression, scope *hcl.EvalContext, isSettled bool) (cty.Value, hcl.Diagnostics) {
	f, settled := &userFunction{params, result, scope}, cty.UnknownVal(cty.Bool)
	if isSettled {
		settled = cty.True
	}
	_, diags := f.call(slices.Repeat([]cty.Value{cty.DynamicVal}, len(params)))
	return StepValue(nil, f, map[string]cty.Value{"settled": settled}), diags
}

func (f *userFunction) call(args []cty.Value) (cty.Value, hcl.Diagnostics) {
	scope := f.scope.NewChild()
	scope.Variables = make(map[string]cty.Value, len(args))
	for i, name := range f.params {
		scope.Variables[name] = args[i]
	}
	return f.result.Value(scope)
}

// userCall is the meaning of a call to a function block. It makes function.NAME the call's first argument,
// so that whatever lists an expression's references finds the function among them.
func userCall(e *hclsyntax.FunctionCallExpr) meaning {
	e.Args = slices.Insert(e.Args, 0, hclsyntax.Expression(rewrite(&hclsyntax.ScopeTraversalExpr{
		Traversal: hcl.Traversal{hcl.TraverseRoot{Name: FunctionRoot, SrcRange: e.NameRange}, hcl.TraverseAttr{Name: e.Name, SrcRange: e.NameRange}},
		SrcRange:  e.NameRange,
	})))
	return func(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		declared, _ := e.Args[0].Value(scope)
		f, exists := AsHandle[*userFunction](declared)
		if !exists {
			return cty.DynamicVal, unknownFunction(e, nil)
		} else if e.ExpandFinal || len(e.Args)-1 != len(f.params) {
			return cty.DynamicVal, Errorf(e.Range(), "Wrong number of arguments", "Write %s(%s).", e.Name, strings.Join(f.params, ", "))
		}
		args, diags := evaluateAll(e.Args[1:], scope)
		if diags.HasErrors() || interrupted(contextOf(scope)) {
			return cty.DynamicVal, diags
		}
		value, diags := f.call(args)
		if !diags.HasErrors() {
			return value, nil
		}
		diags[0].Detail += fmt.Sprintf("\n\nThis is in the call of %s() at %s:%d.", e.Name, e.NameRange.Filename, e.NameRange.Start.Line)
		return cty.DynamicVal, diags[:1]
	}
}

func evaluateAll(exprs []hclsyntax.Expression, scope *hcl.EvalContext) (values []cty.Value, diags hcl.Diagnostics) {
	values = make([]cty.Value, len(exprs))
	for i, expr := range exprs {
		var more hcl.Diagnostics
		values[i], more = expr.Value(scope)
		diags = append(diags, more...)
	}
	return values, diags
}
