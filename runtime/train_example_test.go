package runtime_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"lmx/runtime"
)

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
