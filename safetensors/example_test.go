package safetensors_test

import (
	"bytes"
	"fmt"
	"log"

	"lmx/safetensors"
)

func ExampleOpen() {
	file, err := safetensors.Open("testdata/python.safetensors")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()

	tensor, ok := file.Tensor("bfloat16")
	if !ok {
		log.Fatalf("no such tensor among %q", file.Names())
	}
	values, err := tensor.Float32s()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.DType, tensor.Shape, values[:3])
	// Output: BF16 [2 3] [0 1 -2.5]
}

func ExampleWrite() {
	tensors := map[string]safetensors.Tensor{
		"direction": safetensors.FromFloat32s([]int{2}, []float32{0.6, 0.8}),
	}
	var file bytes.Buffer
	if err := safetensors.Write(&file, tensors, map[string]string{"layer": "12"}); err != nil {
		log.Fatal(err)
	}
	header := file.Bytes()[8 : file.Len()-8]
	fmt.Printf("%s\n", header)
	// Output: {"__metadata__":{"layer":"12"},"direction":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}
}
