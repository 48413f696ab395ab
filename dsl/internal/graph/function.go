package graph

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

var FunctionSchema = &step.Schema{
	Type:  lang.FunctionRoot,
	Named: true,
	Doc:   "A function of your own, which any expression in the spec calls as `NAME(…)`. It cannot call itself, or take the name of a built-in one.",
	Attributes: []step.Attribute{
		{Name: "params", Type: lang.Type{Name: "list of names"}, Required: true, Literal: true, Doc: "The names of its arguments, without quotes, as in `[text, count]`."},
		{Name: "result", Type: lang.Any, Required: true, Literal: true, Doc: "An expression of those names. It may refer to any block, but not to `row` or `each` unless they are among its arguments."},
	},
}

// readFunction gives the node of a function block its parameters and its result.
func readFunction(n *Node) hcl.Diagnostics {
	if lang.IsReserved(n.Name) {
		return lang.Errorf(n.at, "Reserved name", "lmx has a function %q of its own. Choose another name.", n.Name)
	}
	params := n.Body.Attributes["params"].Expr
	names, diags := hcl.ExprList(lang.Written(params))
	for _, expr := range names {
		name := hcl.ExprAsKeyword(lang.Written(expr))
		if name == "" || name == lang.FunctionRoot || slices.Contains(n.params, name) {
			params, diags = expr, append(diags, &hcl.Diagnostic{})
		}
		n.params = append(n.params, name)
	}
	if n.Expr = n.Body.Attributes["result"].Expr; diags != nil {
		return lang.Errorf(params.Range(), "Invalid parameters", "\"params\" must list different names without quotes, as in [text, count].")
	}
	return nil
}

func DeclareFunction(n *Node, call *step.Call) (value cty.Value) {
	value, call.Diagnostics = lang.NewFunction(n.params, n.Expr, call.Scope, !call.Pending)
	return value
}
