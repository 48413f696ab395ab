package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"

	"lmx/runtime"
)

func ExampleModel_Generate() {
	ctx := context.Background()
	device, err := runtime.OpenDevice(runtime.DeviceOptions{Name: "cpu"})
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()

	// A name such as "HuggingFaceTB/SmolLM2-135M-Instruct" works too.
	checkpoint, err := runtime.OpenCheckpoint(ctx, "../verify/testdata/models/llama", runtime.CheckpointOptions{})
	if err != nil {
		log.Fatal(err)
	}
	tokenizer, err := checkpoint.Tokenizer(ctx)
	if err != nil {
		log.Fatal(err)
	}
	model, err := checkpoint.Load(ctx, device)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	request := runtime.GenerateRequest{
		Prompt:      tokenizer.Encode("Question: Who kept the light?\nAnswer:"),
		MaxTokens:   8,
		Stop:        []string{"\n"},
		Temperature: 1,
		Seeds:       []uint64{1, 2},
		Captures:    []runtime.Capture{{Site: runtime.Residual, Position: runtime.LastGenerated}},
	}
	err = model.Generate(ctx, []runtime.GenerateRequest{request}, func(_ int, samples []runtime.Generation) error {
		for _, sample := range samples {
			fmt.Println("tokens, layers, width:", sample.Captures[0].Shape)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// tokens, layers, width: [1 2 32]
	// tokens, layers, width: [1 2 32]
}

// load does what the example of Generate begins with.
func load(ctx context.Context, source string) (model *runtime.Model, tokenizer *runtime.Tokenizer, release func()) {
	device, err := runtime.OpenDevice(runtime.DeviceOptions{Name: "cpu"})
	if err != nil {
		log.Fatal(err)
	}
	checkpoint, err := runtime.OpenCheckpoint(ctx, source, runtime.CheckpointOptions{})
	if err != nil {
		log.Fatal(err)
	}
	if tokenizer, err = checkpoint.Tokenizer(ctx); err != nil {
		log.Fatal(err)
	}
	if model, err = checkpoint.Load(ctx, device); err != nil {
		log.Fatal(err)
	}
	return model, tokenizer, func() {
		if err := errors.Join(model.Close(), device.Close()); err != nil {
			log.Fatal(err)
		}
	}
}

// This ablates each head of the first layer in turn, and measures how far that moves the prediction.
func ExampleModel_Score() {
	ctx := context.Background()
	model, tokenizer, release := load(ctx, "../verify/testdata/models/llama")
	defer release()

	requests := make([]runtime.ScoreRequest, model.Info().Heads)
	for head := range requests {
		ablation := runtime.Edit{Site: runtime.Head, Layers: []int{0}, Heads: []int{head}, Position: runtime.All, Action: runtime.Multiply, Scale: 0}
		requests[head] = runtime.ScoreRequest{
			Prompt: tokenizer.Encode("Who kept"), Continuation: " the light", Edits: []runtime.Edit{ablation}, Divergence: true,
		}
	}
	matters := make([]bool, len(requests))
	err := model.Score(ctx, requests, func(head int, score runtime.Score) error {
		matters[head] = score.KL[0] > 0
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(matters)
	// Output: [true true true true]
}

func ExampleModel_Classify() {
	ctx := context.Background()
	model, tokenizer, release := load(ctx, "../verify/testdata/models/deberta-v3")
	defer release()

	request := runtime.ClassifyRequest{Input: tokenizer.EncodePair("The lamp is lit.", "It is dark.")}
	err := model.Classify(ctx, []runtime.ClassifyRequest{request}, func(_ int, c runtime.Classification) error {
		fmt.Println(len(c.Logits), "logits, for", model.Info().Labels)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 3 logits, for [entailment neutral contradiction]
}

// This patches a state from one run into another, which then predicts as the first did.
func ExampleEdit() {
	ctx := context.Background()
	model, tokenizer, release := load(ctx, "../verify/testdata/models/llama")
	defer release()

	clean, err := model.Forward(ctx, runtime.ForwardRequest{
		Input:    tokenizer.Encode("A cat says"),
		Captures: []runtime.Capture{{Site: runtime.Residual, Layers: []int{-1}, Position: runtime.LastPrompt}},
	})
	if err != nil {
		log.Fatal(err)
	}
	patched, err := model.Forward(ctx, runtime.ForwardRequest{
		Input: tokenizer.Encode("A dog says"),
		Edits: []runtime.Edit{{
			Site: runtime.Residual, Layers: []int{-1}, Position: runtime.LastPrompt,
			Action: runtime.Replace, Scale: 1, From: &clean.Captures[0],
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	last := func(o runtime.Output) []float32 { return o.Logits[len(o.Logits)-o.Shape[1]:] }
	fmt.Println(slices.Equal(last(patched), last(clean)))
	// Output: true
}

func ExampleCheckpoint_Train() {
	ctx := context.Background()
	device, err := runtime.OpenDevice(runtime.DeviceOptions{Name: "cpu"})
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()
	checkpoint, err := runtime.OpenCheckpoint(ctx, "../verify/testdata/models/llama", runtime.CheckpointOptions{})
	if err != nil {
		log.Fatal(err)
	}
	tokenizer, err := checkpoint.Tokenizer(ctx)
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "training")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	examples := []runtime.Example{
		{Input: tokenizer.Encode("A cat says"), Continuation: " mew"},
		{Input: tokenizer.Encode("A dog says"), Continuation: " woof"},
	}
	training := runtime.Training{Steps: 40, LoRA: &runtime.LoRA{Rank: 4}, Optimizer: runtime.Optimizer{LearningRate: 0.01}}
	trained, err := checkpoint.Train(ctx, device, dir, examples, training)
	if err != nil {
		log.Fatal(err)
	}
	// trained.Dir is now a checkpoint like any other.
	fmt.Println(trained.BestStep, trained.History[39].Loss < trained.History[0].Loss/2)
	// Output: 40 true
}
