package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
)

const maxInstances = 10_000

// walk is the evaluation of a spec.
type walk struct {
	*Spec
	session *step.Session
	seed    int
	states  map[*node]*state
	slurm   *step.Args // the spec's block, if it has one
	cluster *cluster   // nil if models run here
	shard   step.Shard
}

// state is what a node evaluated to. A node that failed has none.
type state struct {
	value       cty.Value
	pending     bool
	description string // of an output
	instances   []*instance
}

// instance is a step, or one key of its for_each.
type instance struct {
	address string
	key     *string
	result  step.Result
	elapsed time.Duration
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
	w := &walk{Spec: s, session: session, states: map[*node]*state{}}
	var all hcl.Diagnostics
	for _, n := range s.nodes {
		if slices.ContainsFunc(n.needs, func(needed *node) bool { return w.states[needed] == nil }) {
			continue
		}
		pending := n.schema.Costly || slices.ContainsFunc(n.needs, func(needed *node) bool { return w.states[needed].pending })
		err := w.evaluate(ctx, n, pending)
		if diags, ok := errors.AsType[hcl.Diagnostics](err); ok {
			all = append(all, diags...)
		} else if err != nil {
			return nil, s.explain(n, err)
		}
	}
	if all.HasErrors() {
		return nil, s.mistake(all)
	}
	return w, nil
}

// run is the second walk.
func (w *walk) run(ctx context.Context) error {
	for _, n := range w.nodes {
		var err error
		switch {
		case !w.states[n].pending:
		case w.cluster != nil:
			err = w.cluster.evaluate(ctx, n)
		default:
			err = w.evaluate(ctx, n, false)
		}
		if err != nil {
			return w.explain(n, err)
		}
	}
	return nil
}

func (w *walk) evaluate(ctx context.Context, n *node, pending bool) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	call := &step.Call{
		Context:     ctx,
		Session:     w.session,
		Address:     n.address(),
		Scope:       w.scope(n),
		Pending:     pending,
		Shard:       w.shard,
		DefaultSeed: w.seed,
		Resolve:     func(expr hcl.Expression, path string) string { return w.resolve(n, expr, path) },
	}
	w.session.Serve(store.User{Spec: filepath.Base(w.path), Step: n.address()})
	st := &state{pending: pending}
	switch n.schema {
	case variableSchema:
		if st.value = w.inputs[n.name].value; n.module != w.top {
			st.value = argument(n, call)
		}
	case localsSchema:
		st.value, call.Diagnostics = lang.Evaluate(n.expr, call.Scope)
	case experimentSchema:
		w.seed = call.Decode(n.body).Int("seed")
	case slurmSchema:
		if w.slurm = call.Decode(n.body); pending {
			w.slurm.Errorf("", "Unknown before the run", "A slurm block must not depend on the results of the run.")
		}
	case outputSchema:
		args := call.Decode(n.body)
		st.value, st.description = args.Value("value"), args.String("description")
		if !n.isResult() {
			break
		}
		if _, err := lang.FromCty(st.value); err != nil {
			args.Errorf("value", "Wrong type", "In an output, %v.", err)
		} else if lang.HoldsOpaque(st.value.Type()) {
			args.Errorf("value", "Wrong type", "An output cannot hold activations or per-token data. They are in the results' tables.")
		}
	default:
		err = expand(n, call, st)
	}
	if err = cmp.Or(w.session.SpoolErr(), err); err != nil {
		return err
	}
	if call.Failed() {
		return call.Diagnostics
	}
	w.states[n] = st
	return nil
}

func (w *walk) scope(n *node) *hcl.EvalContext {
	byRoot, byModule := names{}, names{}
	for _, needed := range n.needs {
		switch {
		case needed.name == "":
		case needed.module == n.sees():
			byRoot.set(needed.root, needed.name, w.states[needed].value)
		default:
			byModule.set(needed.module.name, needed.name, w.states[needed].value)
		}
	}
	byRoot[moduleSchema.Type] = byModule.objects()
	return lang.NewScope(byRoot.objects())
}

type names map[string]map[string]cty.Value

func (n names) set(outer, inner string, value cty.Value) {
	if n[outer] == nil {
		n[outer] = map[string]cty.Value{}
	}
	n[outer][inner] = value
}

func (n names) objects() map[string]cty.Value {
	objects := map[string]cty.Value{}
	for outer, values := range n {
		objects[outer] = cty.ObjectVal(values)
	}
	return objects
}

// expand builds each instance of a step.
func expand(n *node, call *step.Call, st *state) error {
	if n.forEach == nil {
		only, err := build(n, []step.Call{*call})
		if err == nil {
			st.value, st.instances = only[0].result.Value(), only
		}
		return err
	}
	items, diags := forEachItems(n.forEach, call.Scope)
	if diags.HasErrors() {
		return diags
	}
	keys := slices.Sorted(maps.Keys(items))
	calls := make([]step.Call, len(keys))
	for i, key := range keys {
		own := *call
		own.Address = fmt.Sprintf("%s[%q]", call.Address, key)
		own.Scope = call.Scope.NewChild()
		own.Scope.Variables = map[string]cty.Value{
			eachRoot: cty.ObjectVal(map[string]cty.Value{"key": cty.StringVal(key), "value": items[key]}),
		}
		calls[i] = own
	}
	size := 1
	if n.schema.BuildAll != nil {
		size = max(len(calls), 1)
	}
	for batch := range slices.Chunk(calls, size) {
		built, err := build(n, batch)
		if err != nil {
			return err
		}
		st.instances = append(st.instances, built...)
	}
	values := map[string]cty.Value{}
	for i, one := range st.instances {
		one.key, values[keys[i]] = &keys[i], one.result.Value()
	}
	st.value = cty.ObjectVal(values)
	return nil
}

func forEachItems(expr hcl.Expression, scope *hcl.EvalContext) (map[string]cty.Value, hcl.Diagnostics) {
	fail := func(format string, args ...any) (map[string]cty.Value, hcl.Diagnostics) {
		return nil, lang.Errorf(expr.Range(), "Invalid for_each", format, args...)
	}
	given, diags := lang.Evaluate(expr, scope)
	if diags.HasErrors() {
		return nil, diags
	}
	v, err := ForEach.Type.Convert(given)
	_, isTable := lang.PeekTable(given)
	isMap := v.Type().IsObjectType() || v.Type().IsMapType()
	switch {
	case err != nil:
		return fail("It must be %v.", err)
	case v.IsNull() || isTable:
		return fail("It must be a map or a list of strings.")
	case !v.IsKnown() || !isMap && !v.IsWhollyKnown():
		return fail("Its keys depend on the results of the run. To sweep over results, use a table's cross.")
	case v.LengthInt() > maxInstances:
		return fail("It has %d keys, and the limit is %d. For a large sweep, use a table's cross.", v.LengthInt(), maxInstances)
	case isMap:
		return v.AsValueMap(), nil
	}
	items := map[string]cty.Value{}
	originals := given.AsValueSlice()
	for i, key := range v.AsValueSlice() {
		if _, twice := items[key.AsString()]; twice {
			return fail("It has %q twice.", key.AsString())
		}
		items[key.AsString()] = originals[i]
	}
	return items, nil
}

// build makes one instance, or all of them if the block can. They then share its time equally.
func build(n *node, calls []step.Call) (instances []*instance, err error) {
	start := time.Now()
	args := make([]*step.Args, len(calls))
	for i := range calls {
		if args[i] = calls[i].Decode(n.body); calls[i].Failed() {
			return nil, calls[i].Diagnostics
		}
	}
	calls[0].Session.BeginStep()
	results, err := buildAll(n, args)
	for _, call := range calls {
		if call.Failed() {
			return nil, lang.Distinct(call.Diagnostics)
		}
	}
	if err != nil {
		return nil, err
	}
	elapsed := time.Since(start) / time.Duration(len(calls))
	for i, result := range results {
		for _, t := range append(slices.Collect(maps.Values(result.Parts)), result.Table) {
			claim(t, calls[i].Address)
		}
		instances = append(instances, &instance{address: calls[i].Address, result: result, elapsed: elapsed})
	}
	return instances, nil
}

func buildAll(n *node, args []*step.Args) (_ []step.Result, err error) {
	if n.schema.BuildAll != nil && !slices.ContainsFunc(args, func(a *step.Args) bool { return streamedInput(n, a) != nil }) {
		return n.schema.BuildAll(args)
	}
	results := make([]step.Result, len(args))
	for i := 0; i < len(args) && err == nil; i++ {
		if over := streamedInput(n, args[i]); over != nil {
			results[i], err = buildInParts(n, args[i], over)
		} else {
			results[i], err = n.schema.BuildOne(args[i])
		}
	}
	return results, err
}

// claim marks the new columns of a table, which may be nil, as a step's own.
func claim(t *table.Table, address string) {
	if t == nil {
		return
	}
	for _, c := range t.Columns {
		if c.Origin == "" {
			c.Origin = address
		}
	}
}
