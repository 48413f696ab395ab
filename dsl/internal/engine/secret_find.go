package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

// surveySecrets finds the credentials that can be known without building a step. It sees the whole spec,
// so a token stays hidden even if --target leaves out the one step that shows it to be one.
func (s *Spec) surveySecrets(ctx context.Context) {
	w := &walk{Spec: s, states: map[*node]*state{}, survey: true}
	for _, n := range s.nodes {
		if w.followsFailure(n) {
			continue
		}
		st := &state{pending: true}
		var err error
		if st.value, err = w.evaluateCopies(ctx, n, st, nil, nil); err == nil { // the check reports any mistake
			w.states[n] = st
		}
	}
}

// learnValue finds the credentials in the value of a variable, a local or an output.
func (s *Spec) learnValue(n *node, value cty.Value) {
	declared, isDeclared := declaredSensitive(n)
	if isDeclared && !declared {
		return
	}
	madeFromSensitive := slices.ContainsFunc(n.needs, func(needed *node) bool { return s.sensitive[needed] })
	if declared || madeFromSensitive && len(n.stepsNeeded()) == 0 {
		s.sensitive[n] = true
	}
	if !declared && len(n.stepsNeeded()) > 0 { // it is data
		return
	}
	plain, _ := lang.FromCty(value) // a block holds no credential
	if declared {
		s.secrets.AddAll(plain)
	} else {
		s.secrets.FindInSetting(n.name, plain)
	}
}

func declaredSensitive(n *node) (sensitive, isDeclared bool) {
	if n.body == nil || n.body.Attributes["sensitive"] == nil {
		return false, false
	}
	value, _ := n.body.Attributes["sensitive"].Expr.Value(nil)
	return !value.RawEquals(cty.False), true // in doubt, it is
}

// learnExpressions finds the credentials in every text that a node's expressions could make, on branches not taken too.
func (s *Spec) learnExpressions(n *node, scope *hcl.EvalContext) {
	if n.schema == variableSchema && n.expr == nil {
		return
	}
	learn := func(expr hcl.Expression) {
		if syntax, ok := expr.(hclsyntax.Node); ok {
			_ = hclsyntax.VisitAll(syntax, func(part hclsyntax.Node) hcl.Diagnostics {
				s.learnText(part, scope)
				return nil
			})
		}
	}
	learn(n.expr)
	learn(n.forEach)
	if n.body != nil {
		n.body.Walk(func(_ step.Attribute, expr hcl.Expression) { learn(expr) })
	}
}

func (s *Spec) learnText(node hclsyntax.Node, scope *hcl.EvalContext) {
	switch expr := node.(type) {
	case *hclsyntax.TemplateExpr:
		var text strings.Builder
		for _, part := range expr.Parts {
			known, _ := textOf(part, scope)
			text.WriteString(known)
		}
		s.secrets.FindIn(text.String())
	case *hclsyntax.FunctionCallExpr:
		text, inputs := textOf(expr, scope)
		s.secrets.FindIn(text)
		// A token that is encoded, cut or in capitals is still a token.
		if slices.ContainsFunc(inputs, s.secrets.Has) && len(text) >= minDerivedBytes && s.secrets.Hide(text) == text {
			s.secrets.Add(text)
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
