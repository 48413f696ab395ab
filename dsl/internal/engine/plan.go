package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lmx/dsl/internal/step"
	"lmx/internal/table"

	"lmx/dsl/internal/graph"
)

// The states of a step.
const (
	cached     = "cached"
	partlyDone = "partly done"
	toRun      = "to run"
)

// A PlannedStep is what a run would do for one step. It is described in package dsl.
type PlannedStep struct {
	Step, State, Why string
	Estimated        bool
	Tokens           int64
	Time             time.Duration
	MemoryBytes      int64
	DiskBytes        int64
	DownloadBytes    int64
	ResultBytes      int64
	Requests         int
}

// A planner rehearses the run. Models give made-up results, so that the steps after them can be sized too.
type planner struct {
	*walk
	outDir   string
	previous *manifest            // nil if there was no run
	madeUp   map[*graph.Node]bool // the node's value rests on such results
	stuck    map[*graph.Node]bool // it has none
	fetched  map[*step.Model]bool
}

// Plan says what Apply would do for each step that computes. It stores no result.
func (s *Spec) Plan(ctx context.Context, outDir string, options step.Options) (steps []PlannedStep, err error) {
	session := step.NewSession(options)
	defer func() { err = errors.Join(err, session.Close()) }()
	w, err := s.check(ctx, session)
	if err != nil {
		return nil, err
	}
	session.Rehearse()
	p := &planner{walk: w, outDir: outDir, madeUp: map[*graph.Node]bool{}, stuck: map[*graph.Node]bool{}, fetched: map[*step.Model]bool{}}
	p.previous, _ = readManifest(outDir)
	var unlisted PlannedStep // the results and the time of steps that cost little count with the next that is listed, or the last
	for _, n := range w.Nodes {
		var planned PlannedStep
		if w.states[n].pending {
			if planned, err = p.plan(ctx, n); err != nil {
				return nil, w.Explain(n, err)
			}
		}
		unlisted.ResultBytes, unlisted.Time = unlisted.ResultBytes+p.resultBytes(n), unlisted.Time+planned.Time
		if n.Schema.Costly && !onlyShows(n) {
			planned.ResultBytes, planned.Time, unlisted = unlisted.ResultBytes, unlisted.Time, PlannedStep{}
			steps = append(steps, planned)
		}
	}
	if len(steps) > 0 {
		steps[len(steps)-1].ResultBytes += unlisted.ResultBytes
	}
	return steps, nil
}

func onlyShows(n *graph.Node) bool { return n.Schema.Presents && !makesCheckpoint(n) }

func (p *planner) plan(ctx context.Context, n *graph.Node) (PlannedStep, error) {
	planned := PlannedStep{Step: n.Address(), State: toRun}
	p.madeUp[n] = slices.ContainsFunc(n.Needs, func(needed *graph.Node) bool { return p.madeUp[needed] })
	p.stuck[n] = onlyShows(n) || slices.ContainsFunc(n.Needs, func(needed *graph.Node) bool { return p.stuck[needed] })
	if p.stuck[n] {
		planned.Why = p.why(n)
		return planned, nil
	}

	started := time.Now()
	err := p.evaluate(ctx, n, false)
	spent := p.session.TakeSpending()
	spent.Time += time.Since(started) - spent.Overhead // the run evaluates and schedules as much
	p.stuck[n] = err != nil
	switch uncached := errors.As(err, new(*step.Uncached)); {
	case ctx.Err() != nil:
		return planned, ctx.Err()
	case err != nil && !uncached && !p.madeUp[n]:
		return planned, err
	case err == nil && n.Schema.Presents && p.resultBytes(n) > 0:
		return PlannedStep{Step: n.Address(), State: toRun, Why: p.why(n), Estimated: true}, nil
	case err == nil && spent.Total == 0 && spent.Tokens == 0 && p.madeUp[n]:
		lacksRows := n.Schema.ByRow && len(p.states[n].instances) > 0 // which real results may well give it
		return PlannedStep{Step: n.Address(), State: toRun, Why: p.why(n), Estimated: !lacksRows, Time: spent.Time}, nil
	case err == nil && spent.Missing == 0 && spent.Tokens == 0:
		return PlannedStep{Step: n.Address(), State: cached, Estimated: true}, nil
	}
	planned.Why = p.why(n)
	if done := spent.Total - spent.Missing; done > 0 {
		planned.State, planned.Why = partlyDone, fmt.Sprintf("%d of %s are cached; %s", done, spent.Unit.Amount(float64(spent.Total)), planned.Why)
	}
	if p.madeUp[n] = true; err == nil {
		planned.Estimated, planned.Tokens, planned.Time = true, spent.Tokens, spent.Time
		planned.MemoryBytes, planned.DiskBytes = spent.MemoryBytes, spent.DiskBytes
		planned.Requests = spent.Requests
	}
	for _, needed := range n.StepsNeeded() {
		for _, one := range p.states[needed].instances {
			if model, ok := one.result.Handle.(*step.Model); ok && !p.fetched[model] && needed.Root == "model" {
				planned.DownloadBytes, p.fetched[model] = planned.DownloadBytes+model.DownloadBytes(), true
			}
		}
	}
	return planned, nil
}

// why names what has changed for a step since the run in the results' folder.
func (p *planner) why(n *graph.Node) string {
	for _, needed := range n.StepsNeeded() {
		if p.madeUp[needed] || p.stuck[needed] {
			return "it follows " + needed.Address()
		}
	}
	if p.previous == nil || !slices.ContainsFunc(p.previous.Steps, func(e stepEntry) bool { return strings.HasPrefix(e.Step+"[", n.Address()+"[") }) {
		return "no earlier run finished it"
	}
	now, needs := p.manifest(time.Now()), map[*graph.Node]bool{}
	n.MarkNeeds(needs)
	var changed []string
	for _, name := range slices.Sorted(maps.Keys(p.Inputs)) {
		if needs[p.ByAddress[graph.VariableRoot+"."+name]] && table.JSON(now.Variables[name]) != table.JSON(p.previous.Variables[name]) {
			changed = append(changed, graph.VariableRoot+"."+name)
		}
	}
	switch {
	case changed != nil:
	case now.Numerics != "" && now.Numerics != p.previous.Numerics:
		changed = []string{"the device"}
	case now.SpecHash != p.previous.SpecHash || !maps.Equal(now.Modules, p.previous.Modules):
		changed = []string{"the spec"}
	case !slices.EqualFunc(now.Datasets, p.previous.Datasets, func(a, b step.Dataset) bool { return a.SHA256 == b.SHA256 }):
		changed = []string{"the data"}
	default:
		return "the model's files, lmx or the cache changed"
	}
	return strings.Join(changed, " and ") + " changed"
}
