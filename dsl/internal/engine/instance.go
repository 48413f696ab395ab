package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"

	"lmx/dsl/internal/graph"
)

const maxInstances = 10_000

// instance is a step, for one key of its own for_each and of its modules'.
type instance struct {
	address string
	keys    []string // the outermost first, as they are shown
	result  step.Result
	elapsed time.Duration
}

func (s *Spec) addressOf(n *graph.Node, keys []string) string {
	address := n.Address()
	for _, key := range s.shownKeys(keys) {
		address += fmt.Sprintf("[%q]", key)
	}
	return address
}

// expand builds each instance of a step, in one copy of its module.
func (w *walk) expand(n *graph.Node, st *state, call *step.Call, outer []string) (cty.Value, error) {
	if n.ForEach == nil {
		only, err := build(n, []step.Call{*call})
		if err != nil {
			return cty.NilVal, err
		}
		only[0].keys, st.instances = w.shownKeys(outer), append(st.instances, only...)
		return only[0].result.Value(), nil
	}
	items, diags := st.forEachItems(n.ForEach, call.Scope)
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	keys := slices.Sorted(maps.Keys(items))
	calls := make([]step.Call, len(keys))
	for i, key := range keys {
		calls[i] = *call
		calls[i].Scope = withEach(call.Scope, key, items[key])
		w.LearnExpressions(n, calls[i].Scope)
		calls[i].Address = w.addressOf(n, append(slices.Clip(outer), key))
	}
	size := 1
	if n.Schema.BuildAll != nil {
		size = max(len(calls), 1)
	}
	values := map[string]cty.Value{}
	for batch := range slices.Chunk(calls, size) {
		built, err := build(n, batch)
		if err != nil {
			return cty.NilVal, err
		}
		for _, one := range built {
			key := keys[len(values)]
			one.keys, values[key] = w.shownKeys(append(slices.Clip(outer), key)), one.result.Value()
		}
		st.instances = append(st.instances, built...)
	}
	return lang.Object(values), nil
}

func (st *state) forEachItems(expr hcl.Expression, scope *hcl.EvalContext) (map[string]cty.Value, hcl.Diagnostics) {
	fail := func(format string, args ...any) (map[string]cty.Value, hcl.Diagnostics) {
		return nil, lang.Errorf(expr.Range(), "Invalid for_each", format, args...)
	}
	given, diags := lang.Evaluate(expr, scope)
	if diags.HasErrors() {
		return nil, diags
	}
	v, err := graph.ForEach.Type.Convert(given)
	_, isTable := lang.PeekTable(given)
	isMap := v.Type().IsObjectType() || v.Type().IsMapType()
	switch {
	case err != nil:
		return fail("It must be %v.", err)
	case v.IsNull() || isTable:
		return fail("It must be a map or a list of strings.")
	case !v.IsKnown() || !isMap && !v.IsWhollyKnown():
		return fail("Its keys depend on the results of the run. To sweep over results, use a table's cross.")
	}
	if st.keys += v.LengthInt(); st.keys > maxInstances {
		return fail("It has %d keys, and the limit is %d. For a large sweep, use a table's cross.", st.keys, maxInstances)
	}
	if isMap {
		return lang.Attributes(v), nil
	}
	items := map[string]cty.Value{}
	originals := given.AsValueSlice()
	for i, key := range v.AsValueSlice() {
		if _, twice := items[lang.AsText(key)]; twice {
			return fail("It has %q twice.", lang.AsText(key))
		}
		items[lang.AsText(key)] = originals[i]
	}
	return items, nil
}

// build makes one instance, or all of them if the block can. They then share its time equally.
func build(n *graph.Node, calls []step.Call) (instances []*instance, err error) {
	start := time.Now()
	args := make([]*step.Args, len(calls))
	for i := range calls {
		if args[i] = calls[i].Decode(n.Body); calls[i].Failed() {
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

func buildAll(n *graph.Node, args []*step.Args) (_ []step.Result, err error) {
	if n.Schema.BuildAll != nil && !slices.ContainsFunc(args, func(a *step.Args) bool { return streamedInput(n, a) != nil }) {
		return n.Schema.BuildAll(args)
	}
	results := make([]step.Result, len(args))
	for i := 0; i < len(args) && err == nil; i++ {
		if over := streamedInput(n, args[i]); over != nil {
			results[i], err = buildInParts(n, args[i], over)
		} else {
			results[i], err = n.Schema.BuildOne(args[i])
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
