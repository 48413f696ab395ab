package tensor_test

import (
	"fmt"

	"lmx/runtime/tensor"
)

func Example() {
	width := tensor.Axis{Name: "width", Size: 2}
	states := tensor.New(tensor.Shape{tensor.Numbered(tensor.Layer, []int{3, 7}), width}, []float32{3, 4, 5, 12})
	direction := tensor.New(tensor.Shape{width}, []float32{1, 0})

	cosines := tensor.Dot(tensor.Unit(states, "width"), direction, "width")
	values, err := cosines.Values()
	fmt.Printf("%v %.3f %v\n", cosines.Shape(), values, err)

	fmt.Println(tensor.Add(states, tensor.New(tensor.Shape{{Name: "width", Size: 3}}, []float32{1, 2, 3})).Err())
	// Output:
	// (layer: [3, 7]) [0.600 0.385] <nil>
	// the shapes (layer: [3, 7], width: 2) and (width: 3) differ along "width"; choose the same places with at(), or rename() one of the axes
}
