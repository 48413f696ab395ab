package lang

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

const maxCombinations = 100_000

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
