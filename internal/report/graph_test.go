package report

import (
	"reflect"
	"testing"
)

func TestTheGraphLeavesOutWhatFollowsAnyway(t *testing.T) {
	steps := []Step{{}, {}, {Needs: []int{0, 1}}, {Needs: []int{1, 2}}, {Needs: []int{0}}, {Needs: []int{0, 3, 4}}}
	if got, want := directNeeds(steps), [][]int{nil, nil, {1, 0}, {2}, {0}, {4, 3}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	// The first step's lane stays open until step 4, so the chain 1, 2, 3 runs beside it.
	var lanes []int
	for _, s := range newGraphView(steps).Steps {
		lanes = append(lanes, s.X/laneWidth)
	}
	if want := []int{0, 1, 1, 1, 0, 0}; !reflect.DeepEqual(lanes, want) {
		t.Errorf("the lanes are %v, want %v", lanes, want)
	}
}
