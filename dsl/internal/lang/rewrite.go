package lang

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A meaning computes an expression's value.
type meaning func(*hcl.EvalContext) (cty.Value, hcl.Diagnostics)

// A node is an expression with lmx's meaning. To HCL it is a pair of parentheses, so
// whatever walks the tree, lists its references or reads a type from it sees what was written.
type node struct {
	hclsyntax.ParenthesesExpr
	meaning meaning
	reads   []string // the names that it takes from its scope
}

func newNode(written hclsyntax.Expression, reads []string, m meaning) *node {
	return &node{hclsyntax.ParenthesesExpr{Expression: written, SrcRange: written.Range()}, m, reads}
}

func (n *node) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return n.meaning(ctx) }

// UnwrapExpression lets HCL see through a node.
func (n *node) UnwrapExpression() hcl.Expression { return n.Expression }

// Written returns an expression as HCL parsed it, for those who read its form.
func Written(expr hcl.Expression) hcl.Expression {
	for {
		n, ok := expr.(*node)
		if !ok {
			return expr
		}
		expr = n.Expression
	}
}

// evaluated stands for an expression whose value is at hand, so that HCL can go on from there.
func evaluated(expr hclsyntax.Expression, v cty.Value, diags hcl.Diagnostics) *node {
	return newNode(expr, nil, func(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return v, diags })
}

// splatItem is what a splat's item counts as among a node's reads.
const splatItem = "*"

// rewrite gives an expression and all of its parts lmx's meaning. It is the only place where the tree is changed.
func rewrite(expr hclsyntax.Expression) *node {
	var p children
	m := meaning(expr.Value)
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return newNode(e, nil, m)
	case *hclsyntax.AnonSymbolExpr:
		return newNode(e, []string{splatItem}, m)
	case *hclsyntax.ScopeTraversalExpr:
		escapeSteps(e.Traversal)
		return newNode(e, []string{e.Traversal.RootName()}, reference(e))
	case *hclsyntax.RelativeTraversalExpr:
		escapeSteps(e.Traversal)
		p.add(&e.Source)
		m = traversal(e)
	case *hclsyntax.IndexExpr:
		p.add(&e.Collection, &e.Key)
		m = index(e)
	case *hclsyntax.SplatExpr:
		p.addBound([]string{splatItem}, &e.Each)
		p.add(&e.Source)
	case *hclsyntax.ParenthesesExpr:
		p.add(&e.Expression)
	case *hclsyntax.UnaryOpExpr:
		p.add(&e.Val)
		m = unaryOperator(e)
	case *hclsyntax.BinaryOpExpr:
		p.add(&e.LHS, &e.RHS)
		m = binary(e)
	case *hclsyntax.ConditionalExpr:
		p.add(&e.Condition, &e.TrueResult, &e.FalseResult)
		e.Condition, m = require(e.Condition, Bool, isCondition), conditional(e)
	case *hclsyntax.FunctionCallExpr:
		if p.addAll(e.Args); IsReserved(e.Name) {
			m = call(e)
		} else {
			m = userCall(e)
		}
	case *hclsyntax.TupleConsExpr:
		p.addAll(e.Exprs)
	case *hclsyntax.ObjectConsExpr:
		for i := range e.Items {
			p.addKey(e.Items[i].KeyExpr.(*hclsyntax.ObjectConsKeyExpr))
			p.add(&e.Items[i].ValueExpr)
		}
	case *hclsyntax.ForExpr:
		p.addBound([]string{e.KeyVar, e.ValVar}, &e.KeyExpr, &e.ValExpr, &e.CondExpr)
		p.add(&e.CollExpr)
		if e.CondExpr != nil {
			e.CondExpr = require(e.CondExpr, Bool, isCondition)
		}
		m = loop(e)
	case *hclsyntax.TemplateExpr:
		p.addAll(e.Parts)
		for i, part := range e.Parts {
			e.Parts[i] = require(part, Number, fitsTemplate)
		}
	case *hclsyntax.TemplateWrapExpr:
		p.add(&e.Wrapped)
	case *hclsyntax.TemplateJoinExpr:
		p.add(&e.Tuple)
		m = templateLoop(e)
	}
	return newNode(expr, p.reads, once(p.reads, m))
}

// children rewrites the parts of one expression in place, and gathers what they read.
type children struct{ reads []string }

func (p *children) add(exprs ...*hclsyntax.Expression) { p.addBound(nil, exprs...) }

func (p *children) addAll(exprs []hclsyntax.Expression) {
	for i := range exprs {
		p.add(&exprs[i])
	}
}

// addBound adds parts for which the expression itself sets some names.
func (p *children) addBound(bound []string, exprs ...*hclsyntax.Expression) {
	for _, expr := range exprs {
		if *expr == nil {
			continue
		}
		part := rewrite(*expr)
		*expr = part
		for _, name := range part.reads {
			if !slices.Contains(bound, name) && !slices.Contains(p.reads, name) {
				p.reads = append(p.reads, name)
			}
		}
	}
}

// addKey adds an object's key. A bare word there is a name, not a reference.
func (p *children) addKey(key *hclsyntax.ObjectConsKeyExpr) {
	word, bare := key.Wrapped.(*hclsyntax.ScopeTraversalExpr)
	if !bare {
		p.add(&key.Wrapped)
	} else if len(word.Traversal) == 1 {
		word.Traversal[0] = hcl.TraverseRoot{Name: escape(word.Traversal.RootName()), SrcRange: word.SrcRange}
	}
}

func escapeSteps(steps hcl.Traversal) {
	for i, step := range steps {
		if attribute, ok := step.(hcl.TraverseAttr); ok {
			attribute.Name = escape(attribute.Name)
			steps[i] = attribute
		}
	}
}

// require checks the type of a part, which HCL does only once its value is known. A tensor of one value is taken as the wanted type.
func require(expr hclsyntax.Expression, wanted Type, check func(cty.Value, hcl.Range) hcl.Diagnostics) *node {
	part := expr.(*node)
	return newNode(part.Expression, part.reads, func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		v, diags := part.Value(ctx)
		if diags.HasErrors() || v.IsNull() || v.Type() == cty.DynamicPseudoType {
			return v, diags
		}
		if mayBeSingle(v) {
			single, err := asNumber(v)
			if err != nil {
				return cty.DynamicVal, Errorf(part.Range(), "Wrong type", "Here %v.", err)
			} else if converted, err := wanted.Convert(v); err == nil {
				return converted, nil
			}
			v = single
		}
		if diags = check(v, part.Range()); diags.HasErrors() {
			return cty.DynamicVal, diags
		}
		return v, nil
	})
}

func isCondition(v cty.Value, at hcl.Range) hcl.Diagnostics {
	if v.Type() == cty.Bool || v.Type() == cty.String { // HCL reads "true" and "false"
		return nil
	}
	return Errorf(at, "Wrong type", "A condition must be a bool, not %s. Compare it with something, as in x != 0 or length(x) > 0.", describe(v))
}

func fitsTemplate(v cty.Value, at hcl.Range) hcl.Diagnostics {
	if v.Type().IsPrimitiveType() {
		return nil
	}
	return Errorf(at, "Wrong type", "A template takes a string, number or bool, not %s. Pick one part of it, or make text of it with join() or jsonencode().", describe(v))
}
