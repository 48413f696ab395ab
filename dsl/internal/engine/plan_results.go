package engine

import (
	"lmx/dsl/internal/step"
	"lmx/internal/table"

	"lmx/dsl/internal/graph"
)

// resultBytes is about how much a node adds to the folder of results, as far as the rehearsal has got with it.
func (p *planner) resultBytes(n *graph.Node) int64 {
	var size byteCounter
	for _, one := range p.states[n].instances {
		if makesCheckpoint(n) && !p.hasCheckpoint(n, one) {
			size += byteCounter(p.checkpointBytes(n))
		}
		if p.stuck[n] {
			continue
		}
		if t := one.result.Table; t != nil {
			size.addTable(t, one.address, true)
		}
		for _, t := range one.result.Parts {
			size.addTable(t, one.address, partInherits(t, one.address))
		}
		if one.result.Stream != nil {
			_ = one.result.Stream(&size) // what cannot be written is for the run to report
		}
		size += byteCounter(len(one.result.Probe) + len(one.result.Sheet))
	}
	return int64(size)
}

func (p *planner) hasCheckpoint(n *graph.Node, one *instance) bool {
	if p.stuck[n] || one.result.Checkpoint == nil {
		return false
	}
	return isUpToDate(p.outDir, p.layouts()[one].checkpoint, one.result.Checkpoint)
}

// checkpointBytes supposes that every weight of the largest model that a node names is saved in F32.
func (p *planner) checkpointBytes(n *graph.Node) (size int64) {
	for _, needed := range n.StepsNeeded() {
		for _, one := range p.states[needed].instances {
			if model, ok := one.result.Handle.(*step.Model); ok {
				size = max(size, 4*model.Info().Parameters)
			}
		}
	}
	return size
}

type byteCounter int64

func (c *byteCounter) Write(data []byte) (int, error) {
	*c += byteCounter(len(data))
	return len(data), nil
}

func (c *byteCounter) addTable(t *table.Table, origin string, inherited bool) {
	_ = savedTable(t, origin, inherited).WriteParquet(c) // as for a stream
	for _, column := range ownColumns(t, origin) {
		if column.Type.Holds(table.Activations) {
			c.addTensors(column.Values)
		}
	}
}

// addTensors only measures them, since together they may not fit in memory.
func (c *byteCounter) addTensors(value any) {
	switch v := value.(type) {
	case *table.Tensor:
		if !v.Unsaved {
			*c += byteCounter(len(v.Data))
		}
	case []any:
		for _, item := range v {
			c.addTensors(item)
		}
	case map[string]any:
		for _, field := range v {
			c.addTensors(field)
		}
	}
}
