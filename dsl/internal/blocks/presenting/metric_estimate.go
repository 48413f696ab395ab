package presenting

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/step"
	"lmx/internal/metric"
	"lmx/internal/store"
)

// bootstrapped is a statistic as it is stored.
type bootstrapped struct {
	Estimate  *metric.Estimate `json:"estimate"`
	Undefined string           `json:"undefined,omitempty"`
}

func estimateAll(a *step.Args, groups []*metricGroup) ([]map[string]any, error) {
	bootstrap := metric.Bootstrap{Resamples: a.Int("resamples"), Level: a.Float("confidence"), Seed: store.KeyOf("bootstrap", a.Seed()).Uint64()}
	work := step.Work{Unit: "statistics", Quiet: len(groups)*bootstrap.Resamples < 1e6}
	for _, g := range groups {
		work.Keys = append(work.Keys, store.KeyOf(g.Sample))
	}
	work.Bucket = store.KeyOf(metricVersion, a.String("kind"), bootstrap, work.Keys)
	work.Compute = func(items []int, put func(int, store.Record) error) error {
		var putting sync.Mutex
		one := func(i int) error {
			estimate, undefined := bootstrap.Estimate(groups[items[i]].Sample)
			stored := bootstrapped{Estimate: &estimate}
			if undefined != nil {
				stored = bootstrapped{Undefined: undefined.Error()}
			}
			record, err := step.Pack(stored, nil)
			if err != nil {
				return err
			}
			putting.Lock()
			defer putting.Unlock()
			return put(items[i], record)
		}
		return tabular.InParallel(a.Context, a.Session.Threads(), len(items), func() func(int) error { return one })
	}
	stored, err := a.Fill(work)
	if err != nil {
		return nil, err
	}

	records := make([]map[string]any, len(groups))
	var notes []any
	for i, g := range groups {
		result, err := step.Unpack[bootstrapped](stored[i], nil)
		if err != nil {
			return nil, err
		}
		// Scores that do not vary are no surprise: a sweep's baseline, less itself, has them.
		if records[i] = g.record(result); records[i]["note"] != nil && records[i]["note"] != string(metric.NoVariation) {
			notes = append(notes, records[i]["note"])
		}
	}
	if len(notes) > 0 {
		a.Session.Display.Printf("Warning: %s: %d of %d values have a note, such as: %s", a.Address, len(notes), len(groups), notes[0])
	}
	return records, nil
}

func (g *metricGroup) record(result *bootstrapped) map[string]any {
	record, notes := map[string]any{}, []string{result.Undefined}
	if e := result.Estimate; e != nil {
		record, notes[0] = tabular.EstimateRecord(*e), string(e.Gap)
		if e.Gap == metric.OneCluster && g.Rows() > 1 {
			notes = append(notes, "if they are independent, set cluster = row.row_id")
		}
	}
	record["rows"], record["missing"] = int64(g.Rows()), int64(g.missing)
	if g.Labels != nil {
		positives := len(slices.DeleteFunc(slices.Clone(g.Labels), func(label bool) bool { return !label }))
		record["positives"], record["negatives"] = int64(positives), int64(len(g.Labels)-positives)
	}
	if g.missing > 0 && g.isPaired {
		notes = append(notes, fmt.Sprintf("%d of %d rows have no partner in their cluster of the baseline, and are left out", g.missing, g.missing+g.Rows()))
	} else if g.missing > 0 {
		notes = append(notes, fmt.Sprintf("%d of %d rows have no score or label, and are left out", g.missing, g.missing+g.Rows()))
	}
	if notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" }); len(notes) > 0 {
		record["note"] = strings.Join(notes, "; ")
	}
	return record
}
