package lang

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Evaluate is expr.Value with two additions. It also checks the parts that HCL
// skips while a value is unknown: the body of a for expression, the results
// of a conditional, and the right of && and ||. And a misspelt attribute gets a suggestion.
func Evaluate(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := expr.Value(ctx)
	if interrupted(contextOf(ctx)) {
		return cty.DynamicVal, Errorf(expr.Range(), "Interrupted", "The run was stopped here.")
	}
	c := &checker{
		scopes:  []*hcl.EvalContext{ctx},
		loops:   map[hcl.Range]*hcl.EvalContext{},
		items:   map[hcl.Expression]cty.Type{},
		details: map[hcl.Range]string{},
	}
	if node, ok := expr.(hclsyntax.Node); ok {
		diags = append(diags, hclsyntax.Walk(node, c)...)
	}
	for _, d := range diags {
		if d.Subject != nil && c.details[*d.Subject] != "" {
			d.Detail = c.details[*d.Subject]
		}
	}
	if diags.HasErrors() {
		return cty.DynamicVal, Distinct(diags)
	}
	return value, nil
}

// Distinct keeps the first of the diagnostics that share a place and a summary.
func Distinct(diags hcl.Diagnostics) hcl.Diagnostics {
	type identity struct {
		at      hcl.Range
		summary string
	}
	seen := map[identity]bool{}
	return slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool {
		if d.Subject == nil {
			return false
		}
		id := identity{*d.Subject, d.Summary}
		defer func() { seen[id] = true }()
		return seen[id]
	})
}

type checker struct {
	scopes  []*hcl.EvalContext
	loops   map[hcl.Range]*hcl.EvalContext // the scope of each part of a for expression
	items   map[hcl.Expression]cty.Type    // what each splat ranges over
	details map[hcl.Range]string           // better words for a missing attribute
	guarded []hcl.Range                    // parts that may fail without harm
}

func (c *checker) Enter(node hclsyntax.Node) hcl.Diagnostics {
	ctx := c.scopes[len(c.scopes)-1]
	switch e := node.(type) {
	case hclsyntax.ChildScope:
		c.scopes = append(c.scopes, c.loops[e.Expr.Range()])
	case *hclsyntax.ForExpr:
		return c.enterLoop(e, ctx)
	case *hclsyntax.ConditionalExpr:
		condition, _ := e.Condition.Value(ctx)
		switch {
		case !condition.IsKnown():
			return c.force(ctx, e.TrueResult, e.FalseResult)
		case condition.RawEquals(cty.True):
			c.guarded = append(c.guarded, e.FalseResult.Range())
		default:
			c.guarded = append(c.guarded, e.TrueResult.Range())
		}
	case *hclsyntax.BinaryOpExpr:
		return c.enterLogic(e, ctx)
	case *hclsyntax.FunctionCallExpr:
		if hidesErrors(e) {
			c.guarded = append(c.guarded, e.Range())
		}
	case *hclsyntax.SplatExpr:
		c.items[e.Item] = elementType(c.typeOf(e.Source, ctx))
	case *hclsyntax.ScopeTraversalExpr:
		root, _ := e.Traversal[:1].TraverseAbs(ctx)
		c.explain(root.Type(), e.Traversal[1:], e.Traversal.RootName() == RowVariable)
	case *hclsyntax.RelativeTraversalExpr:
		c.explain(c.typeOf(e.Source, ctx), e.Traversal, false)
	}
	return nil
}

func (c *checker) Exit(node hclsyntax.Node) hcl.Diagnostics {
	if _, ok := node.(hclsyntax.ChildScope); ok {
		c.scopes = c.scopes[:len(c.scopes)-1]
	}
	return nil
}

func (c *checker) typeOf(expr hclsyntax.Expression, ctx *hcl.EvalContext) cty.Type {
	if t, ok := c.items[Written(expr)]; ok {
		return t
	}
	value, _ := expr.Value(ctx)
	return value.Type()
}

func (c *checker) enterLoop(e *hclsyntax.ForExpr, ctx *hcl.EvalContext) hcl.Diagnostics {
	collection, _ := e.CollExpr.Value(ctx)
	inner := loopScope(e, collection, ctx)
	var parts []hclsyntax.Expression
	for _, part := range []hclsyntax.Expression{e.KeyExpr, e.ValExpr, e.CondExpr} {
		if part != nil {
			c.loops[part.Range()], parts = inner, append(parts, part)
		}
	}
	return c.force(inner, parts...)
}

func (c *checker) enterLogic(e *hclsyntax.BinaryOpExpr, ctx *hcl.EvalContext) hcl.Diagnostics {
	if e.Op != hclsyntax.OpLogicalAnd && e.Op != hclsyntax.OpLogicalOr {
		return nil
	}
	if left, _ := e.LHS.Value(ctx); left.RawEquals(cty.BoolVal(e.Op == hclsyntax.OpLogicalOr)) {
		c.guarded = append(c.guarded, e.RHS.Range())
	}
	if result, _ := e.Value(ctx); result.IsKnown() {
		return nil
	}
	return c.force(ctx, e.RHS)
}

func (c *checker) force(ctx *hcl.EvalContext, exprs ...hclsyntax.Expression) (diags hcl.Diagnostics) {
	for _, expr := range exprs {
		if !slices.ContainsFunc(c.guarded, expr.Range().Overlaps) {
			_, more := expr.Value(ctx)
			diags = append(diags, more...)
		}
	}
	return diags
}

// explain follows steps through a type, and words the first that is missing.
func (c *checker) explain(t cty.Type, steps hcl.Traversal, isRow bool) {
	for i, step := range steps {
		name, named := StepName(step)
		switch {
		case !named || !t.IsObjectType():
			t = elementType(t)
		case t.HasAttribute(escape(name)):
			t = t.AttributeType(escape(name))
		default:
			detail := "This value has no attribute "
			if isRow && i == 0 {
				detail = "The table has no column "
			}
			choices := slices.DeleteFunc(slices.Sorted(maps.Keys(attributeTypes(t))),
				func(name string) bool { return name == handleAttribute })
			c.details[step.SourceRange()] = detail + `"` + name + `".` + Suggest(name, choices)
			return
		}
	}
}

// CheckCalls reports calls to functions that are neither built in nor declared, wherever they are.
func CheckCalls(expr hcl.Expression, declared []string) hcl.Diagnostics {
	return hclsyntax.VisitAll(expr.(hclsyntax.Node), func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && !isBuiltIn(call.Name) && !slices.Contains(declared, call.Name) {
			return unknownFunction(call, declared)
		}
		return nil
	})
}

func unknownFunction(call *hclsyntax.FunctionCallExpr, declared []string) hcl.Diagnostics {
	names := slices.Concat(declared, slices.Collect(maps.Keys(functionsByName)), slices.Collect(maps.Keys(tensorFunctionsByName)))
	return Errorf(call.NameRange, "Unknown function", "There is no function %q.%s", call.Name, Suggest(call.Name, slices.Compact(slices.Sorted(slices.Values(names)))))
}
