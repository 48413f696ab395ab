package graph

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

// LearnValue finds the credentials in the value of a variable, a local or an output.
func (g *Graph) LearnValue(n *Node, value cty.Value) {
	declared, isDeclared := declaredSensitive(n)
	if isDeclared && !declared {
		return
	}
	madeFromSensitive := slices.ContainsFunc(n.Needs, func(needed *Node) bool { return g.Sensitive[needed] })
	if declared || madeFromSensitive && len(n.StepsNeeded()) == 0 {
		g.Sensitive[n] = true
	}
	if !declared && len(n.StepsNeeded()) > 0 { // it is data
		return
	}
	plain, _ := lang.FromCty(value) // a block holds no credential
	if declared {
		g.Secrets.AddAll(plain)
	} else {
		g.Secrets.FindInSetting(n.Name, plain)
	}
}

func declaredSensitive(n *Node) (sensitive, isDeclared bool) {
	if n.Body == nil || n.Body.Attributes["sensitive"] == nil {
		return false, false
	}
	value, _ := n.Body.Attributes["sensitive"].Expr.Value(nil)
	return !value.RawEquals(cty.False), true // in doubt, it is
}

// LearnExpressions finds the credentials in every text that a node's expressions could make, on branches not taken too.
func (g *Graph) LearnExpressions(n *Node, scope *hcl.EvalContext) {
	if n.Schema == VariableSchema && n.Expr == nil {
		return
	}
	learn := func(expr hcl.Expression) {
		if syntax, ok := expr.(hclsyntax.Node); ok {
			_ = hclsyntax.VisitAll(syntax, func(part hclsyntax.Node) hcl.Diagnostics {
				g.learnText(part, scope)
				return nil
			})
		}
	}
	learn(n.Expr)
	learn(n.ForEach)
	if n.Body != nil {
		n.Body.Walk(func(_ step.Attribute, expr hcl.Expression) { learn(expr) })
	}
}

func (g *Graph) learnText(node hclsyntax.Node, scope *hcl.EvalContext) {
	switch expr := node.(type) {
	case *hclsyntax.TemplateExpr:
		var text strings.Builder
		for _, part := range expr.Parts {
			known, _ := textOf(part, scope)
			text.WriteString(known)
		}
		g.Secrets.FindIn(text.String())
	case *hclsyntax.FunctionCallExpr:
		text, inputs := textOf(expr, scope)
		g.Secrets.FindIn(text)
		// A token that is encoded, cut or in capitals is still a token.
		if slices.ContainsFunc(inputs, g.Secrets.Has) && len(text) >= minDerivedBytes && g.Secrets.Hide(text) == text {
			g.Secrets.Add(text)
		}
	}
}

const minDerivedBytes = 8

// textOf evaluates an expression that is text made from text, and returns those inputs too. For any other it does no work.
func textOf(expr hcl.Expression, scope *hcl.EvalContext) (text string, inputs []string) {
	for _, reference := range expr.Variables() {
		if reference.RootName() == lang.FunctionRoot {
			continue
		}
		value, _ := reference.TraverseAbs(scope)
		if !value.IsKnown() || !value.Type().IsPrimitiveType() {
			return "", nil
		}
		inputs = append(inputs, asText(value))
	}
	value, _ := lang.Evaluate(expr, scope)
	return asText(value), inputs
}

func asText(value cty.Value) string {
	if value.Type() != cty.String {
		return ""
	}
	plain, _ := lang.FromCty(value)
	text, _ := plain.(string)
	return text
}
