package lang

import (
	"math"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"lmx/runtime/tensor"
)

// A TensorFunction is a function of tensors with its entry in the manual. A function of numbers or lists may have the same name.
type TensorFunction struct {
	Call, Doc string
	impl      tensorFunc
}

// TensorFunctionGroup is a section of the manual.
type TensorFunctionGroup struct {
	Title     string
	Functions []TensorFunction
}

// TensorFunctions lists what an expression may do to tensors.
var TensorFunctions = []TensorFunctionGroup{
	{"Making tensors", []TensorFunction{
		{"tensor(values, axes)", "A tensor of nested lists, with a name for each level: `tensor([1, 2], \"width\")`, or with coordinates `tensor([1, 2], { layer = [3, 7] })`. One number fills the axes that an object gives: `tensor(0, { width = 768 })`.", tensorFunc{2, 2, makeTensor}},
		{"random(axes, seed)", "Standard normal numbers, as in `random({ width = 768 }, var.seed)`. The seed may be any value.", tensorFunc{2, 2, randomTensor}},
		{"stack(list, axis)", "Joins tensors or numbers along a new axis, or end to end along one that they have.", tensorFunc{2, 2, stackTensors}},
		{"coordinates(t, axis)", "The coordinate of each place along one of `t`'s axes.", tensorFunc{2, 2, func(c *tensorCall) cty.Value {
			return c.resultFrom(tensor.Coordinates(c.tensor(0), c.axis(1)), Origin{})
		}}},
		{"shape(t)", "The length of each axis, by its name.", tensorFunc{1, 1, shapeObject}},
		{"cells(t)", "A list with an object for each value, which has that as `value` and its coordinates by their axes' names. `cross` makes rows of it.", tensorFunc{1, 1, cells}},
	}},
	{"Choosing and arranging", []TensorFunction{
		{"at(t, coordinates)", "Chooses by coordinates, as in `at(t, { layer = 7, head = [0, 3] })`. A number removes its axis, a list keeps it, and a tensor replaces it with its own. Negative numbers count from the end.", tensorFunc{2, 2, at}},
		{"slice(t, axis, start, end)", "The places along an axis from `start` up to but excluding `end`. Either counts from the end if it is negative, and `end` is optional.", tensorFunc{3, 4, sliceTensor}},
		{"rename(t, names)", "Gives axes other names, as in `rename(t, { head = \"sender\" })`, so that two tensors are crossed along them and not lined up.", tensorFunc{2, 2, rename}},
		{"transpose(t, axes)", "Puts the listed axes last, in that order. Only lists, plots and files depend on the order.", tensorFunc{2, 2, alongFunc(tensor.Arrange).build}},
		{"where(condition, yes, no)", "`yes` where the condition is not 0, and `no` elsewhere.", tensorFunc{3, 3, func(c *tensorCall) cty.Value {
			condition := c.of(c.args[0])
			c.parts[0] = &Tensor{Tensor: condition.Tensor, InPass: condition.InPass} // the values do not come from it
			return c.result(tensor.Where(condition.Tensor, c.tensor(1), c.tensor(2)))
		}}},
		{"top_k(t, k, axis)", "The `k` greatest values along an axis, at most 256, as `{ values, coordinates }`. In both, the axis `rank` takes its place.", tensorFunc{3, 3, func(c *tensorCall) cty.Value {
			values, coordinates := tensor.TopK(c.tensor(0), c.axis(2), c.whole(1, "k"))
			return Object(map[string]cty.Value{"values": c.result(values), "coordinates": c.resultFrom(coordinates, Origin{})})
		}}},
		{"keep_top(t, k, axis)", "`t` with all but the `k` greatest values along an axis set to 0.", tensorFunc{3, 3, func(c *tensorCall) cty.Value {
			return c.result(tensor.KeepTop(c.tensor(0), c.axis(2), c.whole(1, "k")))
		}}},
	}},
	{"Each element", []TensorFunction{
		{"abs(t)", "The absolute value.", unaryFunc(tensor.Abs)},
		{"floor(t)", "Rounds down.", unaryFunc(tensor.Floor)},
		{"ceil(t)", "Rounds up.", unaryFunc(ceil)},
		{"exp(t)", "e to the power `t`.", unaryFunc(tensor.Exp)},
		{"ln(t)", "The natural logarithm.", unaryFunc(tensor.Log)},
		{"log(t, base)", "The logarithm in a base.", binaryFunc(func(t, base *tensor.Tensor) *tensor.Tensor { return tensor.Div(tensor.Log(t), tensor.Log(base)) })},
		{"sqrt(t)", "The square root.", unaryFunc(tensor.Sqrt)},
		{"pow(t, y)", "`t` to the power `y`. A negative `t` needs a whole number as `y`, and not a tensor.", tensorFunc{2, 2, power}},
		{"relu(t)", "`t` where it is above 0, and 0 elsewhere.", unaryFunc(tensor.Relu)},
		{"sigmoid(t)", "1 / (1 + e^−t).", unaryFunc(tensor.Sigmoid)},
		{"log_sigmoid(t)", "Its logarithm, without underflow.", unaryFunc(tensor.LogSigmoid)},
		{"tanh(t)", "The hyperbolic tangent.", unaryFunc(tensor.Tanh)},
		{"detach(t)", "`t`, but no gradient goes back through it.", unaryFunc(tensor.Detach)},
	}},
	{"Along axes", []TensorFunction{
		{"sum(t, axes)", "The sum. Here and below, `axes` is a name or a list of names, and by default all. Given a list of tensors and no axes, it adds them up.", totalTensors(false)},
		{"mean(t, axes)", "The mean. It too takes a list of tensors.", totalTensors(true)},
		{"max(t, axes)", "The greatest value. With tensors or numbers in place of `axes`, the greatest of them for each element.", extreme(tensor.Max, tensor.Greatest)},
		{"min(t, axes)", "Likewise the least.", extreme(tensor.Min, tensor.Least)},
		{"argmax(t, axis)", "The coordinate of the first greatest value.", firstExtreme(tensor.Detach)},
		{"argmin(t, axis)", "Likewise of the least.", firstExtreme(tensor.Neg)},
		{"variance(t, axes)", "The mean square distance from the mean.", alongFunc(tensor.Variance)},
		{"std(t, axes)", "Its square root.", alongFunc(func(t *tensor.Tensor, axes ...string) *tensor.Tensor { return tensor.Sqrt(tensor.Variance(t, axes...)) })},
		{"norm(t, axes)", "The Euclidean length.", alongFunc(tensor.Norm)},
		{"unit(t, axes)", "`t` scaled to the length 1. Zeros stay zeros.", alongFunc(tensor.Unit)},
		{"softmax(t, axes)", "`exp` of each value, as a share of their sum.", alongFunc(tensor.Softmax)},
		{"log_softmax(t, axes)", "Its logarithm, without underflow.", alongFunc(tensor.LogSoftmax)},
		{"logsumexp(t, axes)", "`ln` of the sum of `exp` of each value, without underflow.", alongFunc(tensor.LogSumExp)},
		{"cumsum(t, axis, decay)", "The running sum. With a `decay`, which is a number or a tensor, each place multiplies the sum so far by its own before adding its value.", tensorFunc{2, 3, cumulativeSum}},
		{"dot(a, b, axes)", "The sum of `a * b` along axes that both have: a dot product, or a matrix product. Here `axes` is required.", tensorFunc{3, 3, func(c *tensorCall) cty.Value {
			return c.result(tensor.Dot(c.tensor(0), c.tensor(1), c.axes(2, nil)...))
		}}},
		{"project(activations, direction, layer, head)", "The length of one token's activations along a direction, at one layer. `head` is for the sites that have heads.", tensorFunc{3, 4, projectOnto}},
		{"orthonormalize(t, among, axes)", "Makes orthonormal the vectors that lie along `axes`, one at each place of the axis `among`, by Gram and Schmidt's method. There may be 256.", tensorFunc{3, 3, func(c *tensorCall) cty.Value {
			return c.result(tensor.Orthonormalize(c.tensor(0), c.axis(1), c.axes(2, nil)...))
		}}},
	}},
	{"Matrix factors", []TensorFunction{
		{"svd(t, rows, columns)", "The thin singular value decomposition along two axes, as `{ left, values, right }`, each with the axis `component`. The greatest value comes first.", tensorFunc{3, 3, svd}},
		{"eigen(t, rows, columns)", "The eigenvalues and unit eigenvectors of a symmetric matrix, as `{ values, vectors }`. The greatest comes first, and the vectors lie along `rows`.", tensorFunc{3, 3, eigen}},
		{"pca(t, samples, features, k)", "The first `k` principal components of the vectors along the axis `features`, as `{ components, explained, mean }`. `explained` is each one's share of the variance.", tensorFunc{4, 4, pca}},
		{"eigenscore(list)", "How widely a list of activations is spread: the mean logarithm of the eigenvalues of their Gram matrix, plus 0.001, after each has lost its own mean. Each is of one token, and its layers are joined end to end. Null for an empty list.", tensorFunc{1, 1, eigenScore}},
	}},
	{"Models and autoencoders", []TensorFunction{
		{"final_norm(model, x, stream)", "The model's final norm. With a `stream`, `x` is a part of that: it is divided by the stream's size and gets no bias, as direct logit attribution needs.", tensorFunc{2, 3, finalNorm}},
		{"unembed(model, x)", "The logits that the model's head makes of `x`, with no norm before it. The logit lens is `unembed(model, final_norm(model, x))`.", tensorFunc{2, 2, unembed}},
		{"token_id(model, text)", "The id of a text that is one token.", tensorFunc{2, 2, tokenID}},
		{"token_text(model, id)", "The text of a token. Given a list of ids, the text that they make together, without special tokens.", tensorFunc{2, 2, tokenText}},
		{"encode(sae, x)", "An autoencoder's latents, along the axis `latent`. Activations of another model, site or layer are refused.", tensorFunc{2, 2, encode}},
		{"decode(sae, latents, x)", "What the autoencoder makes of some latents. One that normalises its input or has a skip connection needs that `x` too.", tensorFunc{2, 3, decode}},
		{"reconstruct(sae, x)", "`decode(sae, encode(sae, x), x)`.", tensorFunc{2, 2, reconstruct}},
	}},
}

var tensorFunctionsByName = func() map[string]TensorFunction {
	byName := map[string]TensorFunction{}
	for _, group := range TensorFunctions {
		for _, f := range group.Functions {
			name, _, _ := strings.Cut(f.Call, "(")
			byName[name] = f
		}
	}
	return byName
}()

// takesTensors reports whether a call is to the function of tensors, and not to the other of that name.
func takesTensors(name string, args []cty.Value) bool {
	_, hasOther := functionsByName[name]
	namesAxis := len(args) > 1 && isAxes(args[1]) && !slices.Contains([]string{"pow", "log"}, name) && (name != "min" && name != "max" || args[0].Type() != cty.String)
	switch {
	case !hasOther || namesAxis:
		return true
	case name == "slice":
		return false
	case (name == "sum" || name == "mean") && len(args) == 1 && slices.ContainsFunc(itemTypes(args[0].Type()), actsAsTensor):
		return true
	}
	return slices.ContainsFunc(args, func(v cty.Value) bool { return actsAsTensor(v.Type()) })
}

// isAxes reports whether a value names axes. min and max also take a number that is written as text.
func isAxes(v cty.Value) bool {
	if v.Type() == cty.String && v.IsKnown() && !v.IsNull() {
		_, err := cty.ParseNumberVal(AsText(v))
		return err != nil
	}
	return hasItems(v.Type()) && !slices.ContainsFunc(itemTypes(v.Type()), func(t cty.Type) bool { return t != cty.String })
}

func power(c *tensorCall) cty.Value {
	if y := c.args[1]; y.Type() == cty.Number && y.IsKnown() && !y.IsNull() {
		return c.result(tensor.Power(c.tensor(0), float(y)))
	}
	return c.result(tensor.Pow(c.tensor(0), c.tensor(1)))
}

func cumulativeSum(c *tensorCall) cty.Value {
	t, decay := c.tensor(0), tensor.Scalar(1)
	if c.has(2) {
		decay = c.tensor(2)
	}
	return c.result(tensor.CumSum(t, c.axis(1), decay))
}

func extreme(along func(*tensor.Tensor, ...string) *tensor.Tensor, ofTwo func(a, b *tensor.Tensor) *tensor.Tensor) tensorFunc {
	return tensorFunc{1, math.MaxInt, func(c *tensorCall) cty.Value {
		if len(c.args) == 1 || len(c.args) == 2 && (isAxes(c.args[1]) || c.args[1].Type() == cty.String) {
			return alongFunc(along).build(c)
		}
		t := c.tensor(0)
		for i := range c.args[1:] {
			t = ofTwo(t, c.tensor(1+i))
		}
		return c.result(t)
	}}
}

func firstExtreme(turn func(*tensor.Tensor) *tensor.Tensor) tensorFunc {
	return tensorFunc{1, 2, func(c *tensorCall) cty.Value {
		t := c.tensor(0)
		axes := c.axes(1, t)
		if len(axes) != 1 {
			c.failf("one axis of %v must be named", t.Shape())
			return c.result(t)
		}
		return c.resultFrom(tensor.ArgMax(turn(t), axes[0]), Origin{})
	}}
}
