package engine

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lmx/internal/plot"
	"lmx/internal/report"
	"lmx/internal/secret"
	"lmx/internal/table"

	"lmx/dsl/internal/graph"
)

// page completes the spec's report, or makes one of its outputs and plots.
func (w *walk) page(m *manifest, outputs []Output) *report.Page {
	var page *report.Page
	var always []report.Section
	plain := &report.Page{}
	for _, n := range w.Nodes {
		for _, one := range w.states[n].instances {
			if figure := one.result.Figure; figure != nil {
				always = append(always, report.Section{Title: one.address, Plot: figure})
			}
			switch handle := one.result.Handle.(type) {
			case *report.Page:
				page = handle
			case *plot.Figure:
				plain.Sections = append(plain.Sections, report.Section{Title: one.address, Plot: handle})
			}
		}
	}
	for _, output := range outputs {
		plain.Headlines = append(plain.Headlines, report.Headline{Name: output.Name, Value: shortened(output.Value), Note: output.Description})
	}
	if page != nil {
		page.Outputs = plain.Headlines
	}

	page = cmp.Or(page, plain)
	page.Sections = append(page.Sections, always...)
	page.SourceName, page.Source, page.Manifest = filepath.Base(w.Path), w.shownSource(w.Path), string(indented(m))
	others := w.OtherFiles()
	for _, name := range slices.Sorted(maps.Keys(others)) {
		page.Source += "\n# ---- " + name + " ----\n\n" + w.shownSource(others[name])
	}
	for _, one := range w.checks() {
		if v := one.result.Verdict; !v.Passed {
			page.Failures = append(page.Failures, report.Fact{Name: one.address, Value: v.Message})
		}
	}
	page.Steps = w.graph()
	page.Title = cmp.Or(page.Title, page.SourceName)
	for _, model := range m.Models {
		if !strings.HasPrefix(model.Source, filepath.Clean(w.session.CacheDir)+string(filepath.Separator)) { // else the run trained it
			page.Facts = append(page.Facts, report.Fact{Name: "Model", Value: model.Source})
		}
	}
	for _, dataset := range m.Datasets {
		data := filepath.Base(dataset.Path)
		if dataset.Rows > 1 { // a corpus's rows are not counted
			data = strconv.Itoa(dataset.Rows) + " rows of " + data
		}
		if fact := (report.Fact{Name: "Data", Value: data}); !slices.Contains(page.Facts, fact) { // each copy of a module reads its own
			page.Facts = append(page.Facts, fact)
		}
	}
	if m.Device != "" {
		page.Facts = append(page.Facts, report.Fact{Name: "Device", Value: m.Device})
	}
	page.Facts = append(page.Facts, report.Fact{Name: "Seed", Value: strconv.Itoa(m.Seed)})
	return secret.Rewrite(page, w.Secrets.Hide)
}

// shortened keeps from the page an output that nobody could read there.
func shortened(value any) any {
	const longest = 4000
	if size := len(table.JSON(value)); size > longest {
		return fmt.Sprintf("%d bytes, in %s", size, outputsFile)
	}
	return value
}

// graph lists the steps, each after those that it reads. The report and the checks only show what the others found.
func (w *walk) graph() (steps []report.Step) {
	places := map[*graph.Node]int{}
	for _, n := range w.Nodes {
		if !graph.IsStep(n.Schema) || n.Schema.Type == "check" {
			continue
		}
		s := report.Step{Kind: n.Module.Prefix + n.Root, Name: n.Name}
		for _, needed := range n.StepsNeeded() {
			if place, drawn := places[needed]; drawn {
				s.Needs = append(s.Needs, place)
			}
		}
		for _, one := range w.states[n].instances {
			if t := one.result.Table; t != nil {
				s.Rows += t.Len()
			}
		}
		places[n], steps = len(steps), append(steps, s)
	}
	return steps
}
