package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

// ErrSpec matches an error that is a mistake in a spec or in what it was given.
var ErrSpec = errors.New("the spec is not valid")

// ErrCheck matches the error of a finished run in which a check block failed.
var ErrCheck = errors.New("a check failed")

const maxReported = 20

// SourceError is diagnostics set out with their source lines.
type SourceError struct {
	Text  string
	Cause error
}

func (e *SourceError) Error() string { return e.Text }
func (e *SourceError) Unwrap() error { return e.Cause }

func placeless(summary, format string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...)}}
}

func (g *Graph) Mistake(diags hcl.Diagnostics) error { return &SourceError{g.Render(diags), ErrSpec} }

// Explain sets out the error that stopped a node.
func (g *Graph) Explain(n *Node, err error) error {
	if diags, ok := errors.AsType[hcl.Diagnostics](err); ok {
		return g.Mistake(diags)
	}
	return &SourceError{g.Render(n.Diagnose(err)), err}
}

// Diagnose gives a place to the error that stopped the node.
func (n *Node) Diagnose(err error) hcl.Diagnostics {
	if diags, ok := errors.AsType[hcl.Diagnostics](err); ok {
		return diags
	}
	failure, ok := errors.AsType[*step.Failure](err)
	if !ok {
		failure = &step.Failure{Summary: n.Address() + " failed", At: n.at, Err: err}
	}
	return lang.Errorf(failure.At, failure.Summary, "%v", failure.Err)
}

func (g *Graph) Render(diags hcl.Diagnostics) string {
	diags = lang.Distinct(diags)
	if g.Request.IsGenerated { // one flag may be wrong in several places, which are not shown
		diags = slices.CompactFunc(diags, func(a, b *hcl.Diagnostic) bool { return a.Summary == b.Summary && a.Detail == b.Detail })
	}
	offset := func(d *hcl.Diagnostic) int {
		if d.Subject == nil {
			return -1
		}
		return d.Subject.Start.Byte
	}
	slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int { return cmp.Compare(offset(a), offset(b)) })

	var text strings.Builder
	writer := hcl.NewDiagnosticTextWriter(&text, g.Files, 0, false)
	for _, d := range diags[:min(len(diags), maxReported)] {
		// Without its expression, HCL does not list the values of variables,
		// which may be whole prompts.
		plain := *d
		if plain.Expression, plain.Detail = nil, lang.Readable(d.Detail); g.Request.IsGenerated {
			plain.Subject = nil
		}
		_ = writer.WriteDiagnostic(&plain) // a strings.Builder cannot fail
	}
	if len(diags) > maxReported {
		fmt.Fprintf(&text, "There are %d more errors.", len(diags)-maxReported)
	}
	return g.Secrets.HideSetting(strings.TrimSpace(text.String()))
}
