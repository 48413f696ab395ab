package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"

	"lmx/dsl/internal/graph"
)

// walk is the evaluation of a spec.
type walk struct {
	*Spec
	session *step.Session
	seed    int
	states  map[*graph.Node]*state
	slurm   *step.Args // the spec's block, if it has one
	cluster *cluster   // nil if models run here
	shard   step.Shard
	reads   sync.Map // the paths that steps have named, as keys
	survey  bool     // no step is built, and there is no session
}

// state is what a node evaluated to. A node that failed has none.
type state struct {
	value       cty.Value // an object by key for each module around it that has for_each
	pending     bool
	description string // of an output
	instances   []*instance
	keys        int // of its for_each, in all copies of its module
}

// Validate checks a spec as far as is possible without running a model.
func (s *Spec) Validate(ctx context.Context, options step.Options) error {
	session := step.NewSession(options)
	_, err := s.check(ctx, session)
	return errors.Join(err, session.Close())
}

// check is the first walk. It goes on past a mistake, to report those in nodes
// that do not depend on it.
func (s *Spec) check(ctx context.Context, session *step.Session) (*walk, error) {
	w := &walk{Spec: s, session: session, states: map[*graph.Node]*state{}}
	session.KeepSecret(s.Secrets)
	var all hcl.Diagnostics
	for _, n := range s.Nodes {
		if w.followsFailure(n) {
			continue
		}
		err := w.outline(ctx, n)
		if diags, ok := errors.AsType[hcl.Diagnostics](err); ok {
			all = append(all, diags...)
		} else if err != nil {
			return nil, s.Explain(n, err)
		}
	}
	if all.HasErrors() {
		return nil, s.Mistake(all)
	}
	return w, nil
}

// outline evaluates a node as far as is possible before the run.
func (w *walk) outline(ctx context.Context, n *graph.Node) error {
	return w.evaluate(ctx, n, n.Schema.Costly || slices.ContainsFunc(n.Needs, func(needed *graph.Node) bool { return w.states[needed].pending }))
}

func (w *walk) followsFailure(n *graph.Node) bool {
	return n.IsBroken || slices.ContainsFunc(n.Follows(), func(needed *graph.Node) bool { return w.states[needed] == nil })
}

// run is the second walk.
func (w *walk) run(ctx context.Context) error {
	for _, n := range w.Nodes {
		var err error
		switch {
		case !w.states[n].pending:
		case w.cluster != nil:
			err = w.cluster.evaluate(ctx, n)
		default:
			err = w.evaluate(ctx, n, false)
		}
		if err != nil {
			return w.Explain(n, err)
		}
	}
	return nil
}

func (w *walk) evaluate(ctx context.Context, n *graph.Node, pending bool) (err error) {
	w.session.Serve(store.User{Spec: filepath.Base(w.Path), Step: n.Address()})
	st := &state{pending: pending}
	st.value, err = w.evaluateCopies(ctx, n, st, nil, nil)
	if err = cmp.Or(w.session.SpoolErr(), err); err == nil {
		w.states[n] = st
	}
	return err
}

// evaluateCopies evaluates a node for each key of the modules around it, given the first of those keys.
func (w *walk) evaluateCopies(ctx context.Context, n *graph.Node, st *state, keys []string, scope *hcl.EvalContext) (_ cty.Value, err error) {
	if len(keys) == len(n.Sees().Repeats) {
		scope = w.scope(n, keys) // once for all the copies of a module's variable
	}
	if len(keys) == len(n.Module.Repeats) {
		return w.evaluateCopy(ctx, n, st, keys, w.withModuleKey(n, keys, scope))
	}
	values := lang.Attributes(w.valueAt(n.Module.Repeats[len(keys)], keys))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if values[key], err = w.evaluateCopies(ctx, n, st, append(slices.Clip(keys), key), scope); err != nil {
			return cty.NilVal, err
		}
	}
	return lang.Object(values), nil
}

func (w *walk) evaluateCopy(ctx context.Context, n *graph.Node, st *state, keys []string, scope *hcl.EvalContext) (value cty.Value, err error) {
	if err := ctx.Err(); err != nil {
		return value, err
	}
	scope = lang.WithContext(ctx, scope)
	w.LearnExpressions(n, scope)
	if w.survey && n.Schema.Builds() {
		return cty.DynamicVal, nil
	}
	call := &step.Call{
		Context:     ctx,
		Session:     w.session,
		Address:     w.addressOf(n, keys),
		Scope:       scope,
		Pending:     st.pending,
		Shard:       w.shard,
		DefaultSeed: w.seed,
		Resolve:     func(expr hcl.Expression, path string) string { return w.resolve(n, keys, expr, path) },
	}
	switch n.Schema {
	case graph.VariableSchema:
		if value = w.Inputs[n.Name].Value; n.Module != w.Top {
			value = graph.Argument(n, call)
			w.LearnValue(n, value)
		}
	case graph.LocalsSchema:
		value, call.Diagnostics = lang.Evaluate(n.Expr, call.Scope)
		w.LearnValue(n, value)
	case graph.FunctionSchema:
		value = graph.DeclareFunction(n, call)
	case graph.ModuleSchema:
		items, diags := st.forEachItems(n.Expr, call.Scope)
		value, call.Diagnostics = lang.Object(items), diags
	case graph.ExperimentSchema:
		w.seed = call.Decode(n.Body).Int("seed")
	case graph.SlurmSchema:
		if w.slurm = call.Decode(n.Body); st.pending {
			w.slurm.Errorf("", "Unknown before the run", "A slurm block must not depend on the results of the run.")
		}
	case graph.OutputSchema:
		args := call.Decode(n.Body)
		value, st.description = args.Value("value"), args.String("description")
		w.LearnValue(n, value)
		if !n.IsResult() {
			break
		}
		var mistake error
		if _, isBlock := lang.AsHandle[any](value); !isBlock { // which FromCty refuses, without reading a model's weights
			value, mistake = lang.Listed(value)
		}
		if mistake == nil {
			_, mistake = lang.FromCty(value)
		}
		if mistake != nil {
			args.Errorf("value", "Wrong type", "In an output, %v.", mistake)
		}
	default:
		value, err = w.expand(n, st, call, keys)
	}
	if err == nil && call.Failed() {
		err = call.Diagnostics
	}
	if _, isMistake := errors.AsType[hcl.Diagnostics](err); isMistake && ctx.Err() != nil {
		return value, ctx.Err() // an expression was cut short
	}
	return value, err
}
