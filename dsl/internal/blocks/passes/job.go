package passes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

var SweepAttribute = step.Attribute{
	Name: "cross", Type: lang.MapOf(lang.ListOf(lang.Any)), PerRow: true,
	Doc: "A sweep: first repeats each row for every combination of the lists' items, as in `table`.",
}

// SweptInput is input for a step with a cross. For each row it also returns the
// id of the row that it repeats.
func SweptInput(a *step.Args) (over *table.Table, sources []any, err error) {
	before := tabular.Input(a)
	if !a.Settled("cross") {
		before = before.Outline()
	}
	over, rows, err := tabular.CrossRows(a, before)
	if err != nil || a.Failed() {
		return nil, nil, err
	}
	if over.Column(a.Name) != nil {
		a.Errorf("cross", "Name collides with a column", "This step adds a column named %q, so its cross cannot.", a.Name)
	}
	over, kept, err := tabular.FilterEarly(a, over)
	return over, tabular.Pick(before.Columns[0].Values, tabular.Pick(rows, kept)), err
}

// A Job is what one step asks of a model: a Request for each of its Work's keys.
type Job[Request, Answer any] struct {
	*step.Args
	step.Work
	Model *step.Model
	// PromptKeys, if set, has a key for each item. Items that share one go to the model together.
	PromptKeys []store.Key
	Request    func(item int, shared *Window) (Request, error)
	RecordOf   func(item int, answer Answer) (store.Record, error)
	FailItem   func(item int, err error) error
	// Finish makes the step's result from a record for each item.
	Finish func([]store.Record) (step.Result, error)
}

// A Window holds what the requests of one call to the model have in common.
type Window struct {
	Tokenizer *runtime.Tokenizer
	inputs    map[store.Key]runtime.Input
	vectors   map[layerOf]*runtime.Activations
}

func NewWindow(tokenizer *runtime.Tokenizer) *Window {
	return &Window{tokenizer, map[store.Key]runtime.Input{}, map[layerOf]*runtime.Activations{}}
}

// A method is Score, Generate or Classify.
type method[Request, Answer any] func(*runtime.Model, context.Context, []Request, func(int, Answer) error) error

// Together builds the instances of a for_each, and runs as one those whose jobs
// share a bucket, and so a model. Before the run, plan gives an outline and no job.
func Together[Request, Answer any](run method[Request, Answer], plan func(*step.Args) (*Job[Request, Answer], step.Result, error)) func([]*step.Args) ([]step.Result, error) {
	return func(instances []*step.Args) (_ []step.Result, err error) {
		results := make([]step.Result, len(instances))
		jobs := make([]*Job[Request, Answer], len(instances))
		for i, a := range instances {
			if jobs[i], results[i], err = plan(a); err != nil || a.Failed() {
				return nil, err
			}
		}
		for first := range jobs {
			if jobs[first] == nil {
				continue
			}
			var members []int
			var group []*Job[Request, Answer]
			for i := first; i < len(jobs); i++ {
				if jobs[i] != nil && jobs[i].Bucket == jobs[first].Bucket {
					members, group = append(members, i), append(group, jobs[i])
				}
			}
			records, err := FillJobs(run, group...)
			for n := 0; n < len(group) && err == nil; n++ {
				results[members[n]], err = group[n].Finish(records[n])
				jobs[members[n]] = nil
			}
			if err != nil {
				return nil, err
			}
		}
		return results, nil
	}
}

// A jobItem is an item of one of several jobs.
type jobItem struct{ job, item int }

// byPrompt lists the jobs' items so that those of one prompt are neighbours: the
// runtime shares layers only within a call, and a call holds a limited number.
func byPrompt[Request, Answer any](jobs []*Job[Request, Answer]) []jobItem {
	var groups [][]jobItem
	places := map[store.Key]int{}
	for n, j := range jobs {
		for item := range j.Keys {
			var prompt store.Key
			if j.PromptKeys != nil {
				prompt = j.PromptKeys[item]
			}
			if _, seen := places[prompt]; !seen {
				places[prompt], groups = len(groups), append(groups, nil)
			}
			groups[places[prompt]] = append(groups[places[prompt]], jobItem{n, item})
		}
	}
	return slices.Concat(groups...)
}

// FillJobs returns the records of jobs that share a bucket.
func FillJobs[Request, Answer any](run method[Request, Answer], jobs ...*Job[Request, Answer]) ([][]store.Record, error) {
	lead, order := jobs[0], byPrompt(jobs)
	work := lead.Work
	work.OnDevice = true
	if len(jobs) > 1 {
		work.Name, _, _ = strings.Cut(lead.Address, "[")
	}
	work.Keys = make([]store.Key, len(order))
	for i, at := range order {
		work.Keys[i] = jobs[at.job].Keys[at.item]
	}
	work.Compute = func(items []int, put func(int, store.Record) error) error {
		fail := func(i int, err error) error { return jobs[order[items[i]].job].FailItem(order[items[i]].item, err) }
		tokenizer, err := lead.Model.Tokenizer(lead.Context)
		if err != nil {
			return err
		}
		requests, shared := make([]Request, len(items)), NewWindow(tokenizer)
		for i, item := range items {
			if requests[i], err = jobs[order[item].job].Request(order[item].item, shared); err != nil {
				return fail(i, err)
			}
		}
		weights, err := lead.Model.Weights(lead.Context)
		if err != nil {
			return err
		}
		err = run(weights, lead.Context, requests, func(i int, answer Answer) error {
			record, err := jobs[order[items[i]].job].RecordOf(order[items[i]].item, answer)
			if err != nil {
				return fail(i, err)
			}
			return put(items[i], record)
		})
		if refused, ok := errors.AsType[*runtime.RequestError](err); ok {
			return fail(refused.Index, refused.Err)
		}
		return err
	}

	lead.Session.BeginStep()
	all, err := lead.Fill(work)
	if err != nil {
		return nil, err
	}
	records := make([][]store.Record, len(jobs))
	for n, j := range jobs {
		records[n] = make([]store.Record, len(j.Keys))
	}
	for i, at := range order {
		records[at.job][at.item] = all[i]
	}
	return records, nil
}

// FailRow reports an error of the run at an attribute, unless it has a closer place already.
func FailRow(a *step.Args, attribute, summary string, over *table.Table, row int, err error) error {
	at := a.Range(attribute)
	if placed, ok := errors.AsType[*step.Failure](err); ok {
		at, err = placed.At, placed.Err
	}
	return &step.Failure{Summary: summary, At: at, Err: fmt.Errorf("%s: %w", lang.DescribeRow(over, row), err)}
}
