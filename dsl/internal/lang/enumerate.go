package lang

import (
	"errors"
	"fmt"
	"math"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

const (
	maxCombinations = 100_000
	maxRange        = 1_000_000 // more than any vocabulary
)

// rangeFunc is cty's, with a higher limit that is checked before anything is built.
var rangeFunc = function.New(&function.Spec{
	VarParam: stdlib.RangeFunc.VarParam(),
	Type:     function.StaticReturnType(cty.List(cty.Number)),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if len(args) == 0 || len(args) > 3 {
			return cty.NilVal, errors.New("give it a limit; a start and a limit; or those and a step")
		} else if len(args) == 1 {
			args = []cty.Value{cty.Zero, args[0]}
		}
		start, limit, step := args[0], args[1], cty.NumberIntVal(1)
		if len(args) == 3 {
			step = args[2]
		} else if limit.LessThan(start).True() {
			step = step.Negate()
		}
		if count := (float(limit) - float(start)) / float(step); float(step) == 0 || math.IsInf(float(step), 0) || !(count >= 0) {
			return cty.NilVal, fmt.Errorf("steps of %v do not lead from %v to %v", float(step), float(start), float(limit))
		} else if count > maxRange {
			return cty.NilVal, fmt.Errorf("there are %.0f numbers, and the limit is %d", math.Ceil(count), maxRange)
		}
		var numbers []cty.Value
		isReached := limit.LessThanOrEqualTo
		if float(step) < 0 {
			isReached = limit.GreaterThanOrEqualTo
		}
		for x := start; len(numbers) < maxRange && isReached(x).False(); x = x.Add(step) {
			numbers = append(numbers, x)
		}
		if numbers == nil {
			return cty.ListValEmpty(cty.Number), nil
		}
		return cty.ListVal(numbers), nil
	},
})

// setProductFunc is cty's, with a limit that is checked before anything is built.
var setProductFunc = function.New(&function.Spec{
	VarParam: stdlib.SetProductFunc.VarParam(),
	Type:     stdlib.SetProductFunc.ReturnTypeForValues,
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		combinations := 1.0
		for _, list := range args {
			if list.IsKnown() && hasItems(list.Type()) {
				combinations *= float64(list.LengthInt())
			}
		}
		if combinations > maxCombinations {
			return cty.NilVal, fmt.Errorf("there are %.0f combinations, and the limit is %d; for a large sweep, use a table's cross", combinations, maxCombinations)
		}
		return stdlib.SetProductFunc.Call(args)
	},
})
