package runtime_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lmx/kernels/cuda/driver"
	"lmx/runtime"
)

// A diary notes each call that gives a GPU work, and the weights that each recorded graph multiplies by.
type diary struct {
	*driver.Simulator
	calls   []string
	weights [][]uint64
	updates int
}

func (d *diary) Launch(launches []driver.Launch) error {
	d.calls = append(d.calls, "launch")
	return d.Simulator.Launch(launches)
}

func (d *diary) Replay(g driver.Graph) error {
	d.calls = append(d.calls, "graph")
	return d.Simulator.Replay(g)
}

func (d *diary) Update(g driver.Graph, launches []driver.Launch) error {
	d.updates++
	return d.Simulator.Update(g, launches)
}

func (d *diary) Record(launches []driver.Launch) (driver.Graph, error) {
	const weightArgument = 4
	var weights []uint64
	for _, l := range launches {
		if strings.HasPrefix(l.Function.Entry(), "matmul") {
			weights = append(weights, l.Args[weightArgument])
		}
	}
	d.weights = append(d.weights, weights)
	return d.Simulator.Record(launches)
}

func TestADecodingStepIsOneGraphWithItsHooks(t *testing.T) {
	const tokens = 12
	gpu := &diary{Simulator: driver.Simulated()}
	r := rig{t: t, device: must(runtime.OpenOn(gpu))(t), checkpoint: must(runtime.OpenCheckpoint(t.Context(), fixtures+"llama", runtime.CheckpointOptions{}))(t)}
	r.Model = must(r.checkpoint.Load(t.Context(), r.device))(t)
	defer r.device.Close()
	defer r.Close()
	request := runtime.GenerateRequest{
		Prompt: runtime.Input{IDs: counting(2)}, MaxTokens: tokens, Temperature: 1, Seeds: seeds(1), IgnoreEOS: true,
		Edits:    []runtime.Edit{{Site: runtime.Residual, Position: runtime.All, Action: runtime.Add, Scale: 1, Vector: slices.Repeat([]float32{1}, r.Info().Width)}},
		Captures: []runtime.Capture{{Site: runtime.Residual, Position: runtime.Generated}},
	}
	gpu.calls, gpu.weights = nil, nil // forget the self-test
	r.generate(request)
	// The prompt and two steps come before the graph, and the last token is computed only for its capture.
	want := slices.Concat([]string{"launch"}, slices.Repeat([]string{"graph"}, tokens-3), []string{"launch"})
	if got := gpu.calls[max(0, len(gpu.calls)-len(want)):]; !slices.Equal(got, want) {
		t.Errorf("got %v", gpu.calls)
	}
	for _, weights := range gpu.weights {
		if slices.Sort(weights); len(weights) != 4*r.Info().Layers+1 || len(slices.Compact(weights)) != len(weights) {
			t.Errorf("a step multiplies by the weights at %x", weights)
		}
	}
}

// graphless is a driver that records nothing, so that every kernel is launched singly.
type graphless struct{ driver.Driver }

func (graphless) Record([]driver.Launch) (driver.Graph, error) { return nil, errors.ErrUnsupported }

func TestUpdatedGraphsGiveTheBitsOfSingleLaunches(t *testing.T) {
	answers := func(gpu driver.Driver, opened func()) [][]runtime.Generation {
		r := rig{t: t, device: must(runtime.OpenOn(gpu))(t), checkpoint: must(runtime.OpenCheckpoint(t.Context(), fixtures+"llama", runtime.CheckpointOptions{}))(t)}
		r.Model = must(r.checkpoint.Load(t.Context(), r.device))(t)
		defer r.device.Close()
		defer r.Close()
		opened()
		// Answers end one by one, and the products change kernels as the batch falls to 8 rows.
		return r.generate(uneven(hooked(runtime.GenerateRequest{Temperature: 1, TopP: 0.9}, r.Info().Width), 10, 10, 1)...)
	}
	gpu := &diary{Simulator: driver.Simulated()}
	got, want := answers(gpu, func() { gpu.updates = 0 }), answers(graphless{driver.Simulated()}, func() {})
	if gpu.updates < 6 || !reflect.DeepEqual(got, want) {
		t.Errorf("after %d updates, got %v, want %v", gpu.updates, got, want)
	}
}

func TestFormulasAreReplayedWithTheirStep(t *testing.T) {
	answers := func(gpu driver.Driver) [][]runtime.Generation {
		r := rig{t: t, device: must(runtime.OpenOn(gpu))(t), checkpoint: must(runtime.OpenCheckpoint(t.Context(), fixtures+"llama", runtime.CheckpointOptions{}))(t)}
		r.Model = must(r.checkpoint.Load(t.Context(), r.device))(t)
		defer r.device.Close()
		defer r.Close()
		return r.generate(runtime.GenerateRequest{Prompt: runtime.Input{IDs: counting(2)}, MaxTokens: 10, IgnoreEOS: true, Edits: []runtime.Edit{mixing(r.Info().Width)}})
	}
	gpu := &diary{Simulator: driver.Simulated()}
	if got, want := answers(gpu), answers(graphless{driver.Simulated()}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if last := gpu.calls[len(gpu.calls)-6:]; slices.Contains(last, "launch") {
		t.Errorf("the last steps are %v", last)
	}
}
