package train

import (
	"slices"
	"testing"

	"lmx/runtime/internal/autograd"
)

func TestGroupsStayTogetherWhenShuffled(t *testing.T) {
	job := &Job{Train: make([]autograd.Sequence, 9), Groups: []int{7, 0, 3, 7, 0, 3, 0, 7, 5}}
	firsts, apart := map[int]bool{}, false
	for epoch := range 50 {
		order := job.shuffled(epoch)
		place := func(example int) int { return slices.Index(order, example) }
		if !slices.Equal(slices.Sorted(slices.Values(order)), []int{0, 1, 2, 3, 4, 5, 6, 7, 8}) ||
			place(3) != place(0)+1 || place(7) != place(0)+2 || place(5) != place(2)+1 {
			t.Fatalf("epoch %d has the order %v", epoch, order)
		}
		firsts[order[0]], apart = true, apart || place(4) != place(1)+1
	}
	if len(firsts) != 6 || !apart {
		t.Errorf("only %v came first, or the examples with no group stayed together", firsts)
	}
}
