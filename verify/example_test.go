package verify_test

import (
	"context"
	"fmt"
	"log"

	"lmx/runtime"
	"lmx/verify"
)

func ExampleCompare() {
	// A name such as "openai-community/gpt2" works too.
	const source = "testdata/models/llama"
	reference, err := verify.FindReference(source)
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	device, err := runtime.OpenDevice(runtime.DeviceOptions{Name: "cpu", DType: "f32"})
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()
	checkpoint, err := runtime.OpenCheckpoint(ctx, source, runtime.CheckpointOptions{})
	if err != nil {
		log.Fatal(err)
	}
	model, err := checkpoint.Load(ctx, device)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	checks, err := verify.Compare(ctx, model, reference, verify.Full)
	if err != nil {
		log.Fatal(err)
	}
	for _, check := range checks {
		fmt.Printf("%s: passed %t\n", check.Name, check.Passed)
	}
	// Output:
	// one pass: passed true
	// token by token: passed true
	// greedy text: passed true
}
