package cuda

import (
	"fmt"
	"math"
	"slices"

	"lmx/kernels"
	"lmx/kernels/cuda/driver"
	"lmx/kernels/ptx"
)

// A grid counts blocks along x, y and z.
type grid [3]int

var largestGrid = grid{math.MaxInt32, math.MaxUint16, math.MaxUint16}

// A pointer passes a tensor as its address alone, without the stride.
type pointer kernels.Tensor

// launch queues a kernel, and compiles it if this is its first use. An empty grid does nothing.
// Arguments follow the kernel's parameters, a tensor standing for two: its address and stride.
func (d *device) launch(k ptx.Kernel, blocks grid, arguments ...any) error {
	if slices.Contains(blocks[:], 0) {
		return nil
	}
	for axis, count := range blocks {
		if count > largestGrid[axis] {
			return fmt.Errorf("%s would need a grid of %v blocks, and a GPU allows %v", k.Name(), blocks, largestGrid)
		}
	}
	words, err := encode(arguments)
	if err != nil {
		return err
	}
	function, err := d.function(k)
	if err != nil {
		return err
	}
	d.launches++
	return d.driver.Launch(function, blocks, [3]int{k.Threads(), 1, 1}, k.SharedBytes(), words)
}

func (d *device) function(k ptx.Kernel) (driver.Function, error) {
	if function, compiled := d.functions[k]; compiled {
		return function, nil
	}
	source, err := ptx.Render(k)
	if err != nil {
		return nil, err
	}
	function, err := d.driver.Compile(source, k.Name())
	if err != nil {
		return nil, fmt.Errorf("compiling %s: %w", k.Name(), err)
	}
	d.functions[k] = function
	return function, nil
}

func encode(arguments []any) ([]uint64, error) {
	words := make([]uint64, 0, 2*len(arguments))
	for _, argument := range arguments {
		switch value := argument.(type) {
		case kernels.Tensor:
			address, err := locate(value)
			if err != nil {
				return nil, err
			}
			stride := value.Stride * value.DType.Size()
			if value.Rows > 1 && stride > math.MaxUint32 {
				return nil, fmt.Errorf("a tensor's rows are %d bytes apart, and the kernels allow less than 4 GiB", stride)
			}
			words = append(words, address, uint64(uint32(stride)))
		case pointer:
			address, err := locate(kernels.Tensor(value))
			if err != nil {
				return nil, err
			}
			words = append(words, address)
		case int:
			words = append(words, uint64(value))
		case float32:
			words = append(words, uint64(math.Float32bits(value)))
		case bool:
			words = append(words, 0)
			if value {
				words[len(words)-1] = 1
			}
		default:
			panic(fmt.Sprintf("cuda: a kernel cannot take a %T", value))
		}
	}
	return words, nil
}

// accessWidth is how many elements a thread can move at once in all of the tensors.
func accessWidth(tensors ...kernels.Tensor) int {
	if aligned(ptx.WideAccess, tensors...) {
		return ptx.WideAccess
	}
	return 1
}

// elementGrid gives each thread of a kernel width columns of one row.
func elementGrid(k ptx.Kernel, width, rows, cols int) grid {
	return grid{rows, ceilDiv(cols, k.Threads()*width), 1}
}

// requireCompute guards the kernels that would misread any type but the device's.
func (d *device) requireCompute(tensors ...kernels.Tensor) error {
	for _, t := range tensors {
		if t.Present() && t.DType != d.compute {
			return fmt.Errorf("an operand is %v, and must be of the compute type, %v", t.DType, d.compute)
		}
	}
	return nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
