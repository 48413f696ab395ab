package cuda

import (
	"slices"
	"testing"

	"lmx/kernels"
	"lmx/kernels/cuda/driver"
)

// Each column has launches of its own, so each takes a graph, and there are more than are kept.
func TestGraphsAreReplayedOnlyForTheSameLaunchesAndAreBounded(t *testing.T) {
	const lists, rounds = mostGraphs + 3, 4
	b := newBench(t, driver.Simulated())
	sums, one := b.tensor(kernels.F32, lists, make([]byte, 4*lists)), b.tensor(kernels.F32, 1, kernels.Bytes([]float32{1}))
	for range 2 {
		for col := range lists {
			for range rounds {
				b.run(slices.Repeat([]kernels.Op{&kernels.Add{Dst: sums.SliceCols(col, 1), Src: one}}, shortestGraph)...)
			}
		}
	}
	got := make([]float32, lists)
	if err := b.device.Download(kernels.Bytes(got), sums); err != nil || !slices.Equal(got, slices.Repeat([]float32{2 * rounds * shortestGraph}, lists)) {
		t.Errorf("got %v, %v", got, err)
	}
	if kept := len(b.device.(*device).queue.graphs); kept != mostGraphs {
		t.Errorf("%d graphs are kept", kept)
	}
}
