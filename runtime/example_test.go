package runtime_test

import (
	"context"
	"fmt"
	"log"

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
