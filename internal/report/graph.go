package report

import (
	"fmt"
	"slices"
)

// A Step is a node of the experiment's graph.
type Step struct {
	Kind, Name string
	Rows       int   // 0 if it has no table
	Needs      []int // places of earlier steps
}

const (
	stepHeight = 24
	laneWidth  = 14
)

// A graphView has a line for each step. A step's result runs down a lane of its own to each step that reads it.
type graphView struct {
	Steps         []stepView
	Height, Label int
}

type stepView struct {
	Step
	X, Y, Hue int
	Paths     []string
}

func newGraphView(steps []Step) graphView {
	needs, lastReader := directNeeds(steps), make([]int, len(steps))
	for i := range steps {
		lastReader[i] = i
		for _, needed := range needs[i] {
			lastReader[needed] = i
		}
	}
	view := graphView{Height: len(steps) * stepHeight}
	var busyUntil []int // by lane
	for i, s := range steps {
		// Carrying on in the lane of a step that ends here keeps a chain straight.
		lane := slices.Index(busyUntil, i)
		if lane < 0 {
			lane = slices.IndexFunc(busyUntil, func(last int) bool { return last < i })
		}
		if lane < 0 {
			lane, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		busyUntil[lane] = lastReader[i]
		v := stepView{Step: s, X: lane*laneWidth + laneWidth/2, Y: i*stepHeight + stepHeight/2, Hue: lane % 6}
		for _, needed := range needs[i] {
			from := &view.Steps[needed]
			from.Paths = append(from.Paths, fmt.Sprintf("M%d %dV%dQ%[1]d %[4]d %d %[4]d", from.X, from.Y, v.Y-stepHeight*2/3, v.Y, v.X))
		}
		view.Steps = append(view.Steps, v)
	}
	view.Label = (len(busyUntil) + 1) * laneWidth
	return view
}

// directNeeds leaves out what a step needs anyway through another.
func directNeeds(steps []Step) [][]int {
	direct, reached := make([][]int, len(steps)), make([][]bool, len(steps))
	for i, s := range steps {
		reached[i] = make([]bool, i)
		for _, needed := range slices.Backward(slices.Sorted(slices.Values(s.Needs))) {
			if reached[i][needed] {
				continue
			}
			direct[i], reached[i][needed] = append(direct[i], needed), true
			for earlier, is := range reached[needed] {
				reached[i][earlier] = reached[i][earlier] || is
			}
		}
	}
	return direct
}
