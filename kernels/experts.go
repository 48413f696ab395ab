package kernels

// The ops in this file run a mixture of experts without a return to the host. Route weighs each token's
// experts, Dispatch gives each pair of a token and an expert a row, ExpertMatMul multiplies those
// rows, and Combine adds them up by token.

// MaxExperts is the most experts that a mixture may have.
const MaxExperts = 512

// Route chooses the experts with each token's largest logits, ties by lowest index. Their weights
// are the softmax of the logits, and the other experts' are 0. In a row that has a NaN or +Inf, or
// nothing but −Inf, the first Chosen experts get NaN.
type Route struct {
	Weights, Logits Tensor // F32 [n, experts]
	Chosen          int    // from 1 to experts
	Normalize       bool   // the softmax is over the chosen alone, so that their weights sum to 1
}

// A Routing lists the pairs of a token and an expert, sorted by expert and then by token. A tensor
// "by pair" has Capacity rows, of which the first are the pairs', in that order. Ops neither use
// nor change the rest, unless they say so.
type Routing struct {
	Places Tensor // I32 [n, experts]: each pair's row, or −1 where the token does not go to the expert
	Tokens Tensor // I32 [capacity, 1]: each pair's token, and then −1
	Starts Tensor // I32 [experts + 1, 1]: each expert's first row, and then the number of pairs
	// Spare says that rows beyond the pairs are expected. It is for whoever records the ops, which ignore it.
	Spare bool
}

// NewRouting takes a Routing's tensors from an allocator.
func NewRouting(take func(dtype DType, rows, cols int) Tensor, tokens, experts, capacity int) Routing {
	return Routing{Places: take(I32, tokens, experts), Tokens: take(I32, capacity, 1), Starts: take(I32, experts+1, 1)}
}

// Experts is how many experts there are.
func (r *Routing) Experts() int { return r.Places.Cols }

// Capacity is the most pairs that there can be.
func (r *Routing) Capacity() int { return r.Tokens.Rows }

// Dispatch writes the Routing of the pairs whose weight is not 0. Any beyond its capacity are left out.
type Dispatch struct {
	Routing Routing
	Weights Tensor // F32 [n, experts]
}

// ExpertMatMul is a linear layer for each expert: Out = X·Wᵀ + Bias, with the weight and the bias of
// the row's expert. It reads no weights of an expert that has no rows.
type ExpertMatMul struct {
	Out     Tensor // F32|T, by pair, W.Rows/experts wide
	X       Tensor // T, by pair, W.Cols wide; with ByToken, [n, W.Cols]
	W       Weight // loaded with Matrix.Experts
	Bias    Tensor // optional, F32 [experts, Out.Cols]
	Routing Routing
	ByToken bool // a pair reads its token's row of X
}

// GatedExpertMatMul is to ExpertMatMul as GatedMatMul is to MatMul. It leaves the rows beyond the pairs undefined.
type GatedExpertMatMul struct {
	MatMul   ExpertMatMul // with an Out of type T
	Function Function
	Limit    float32
}

// Parts are the product and the activation.
func (g *GatedExpertMatMul) Parts(parts *FusionParts) []Op {
	return append(parts.ops[:0], &g.MatMul, parts.gate(g.MatMul.Out, g.Function, g.Limit))
}

// Combine sets each token's row to the sum of its pairs' rows times their weights, from the lowest expert up.
// With Accumulate, the finished sum is added to Out, so the bits are those of a Combine followed by an Add.
type Combine struct {
	Out        Tensor // F32 [n, X.Cols]
	X          Tensor // F32, by pair
	Weights    Tensor // optional, F32 [n, experts]; without it, each is 1
	Routing    Routing
	Accumulate bool
}

// RouteGradient is the gradient of a Route, which takes the choice of experts as fixed. With p the
// softmax of the logits, or with Normalize the weights: DLogits = Weights × DWeights − p × (Weights·DWeights).
type RouteGradient struct {
	DLogits, DWeights Tensor // F32 [n, experts]
	Route             Route  // as it ran
}

// CombineGradient is the gradient of a Combine that has weights.
type CombineGradient struct {
	DX       Tensor // by pair
	DWeights Tensor // [n, experts]; 0 where there is no pair
	DOut     Tensor
	Combine  Combine // as it ran; its Out is not used
}

// ExpertProduct is a Product for each expert. Like Product it is for training, and a back end may wait for Routing.Starts.
//
// A is by pair. Without TransposeA so is Out, while B or W holds the experts' matrices one below
// the other, and Bias has a row for each. With TransposeA, which excludes W, Bias and TransposeB, B is
// by pair and Out holds the experts' matrices. That of an expert with no rows is a sum of nothing, which is 0.
type ExpertProduct struct {
	Product Product
	Routing Routing
}

// Part returns what one expert does with its count rows from first on: a Product, or a Clear, or nil
// for nothing. The Product's W is still the whole, which the back end must narrow to the expert's rows.
func (e *ExpertProduct) Part(expert, first, count int) Op {
	own := func(t Tensor) Tensor {
		rows := t.Rows / e.Routing.Experts()
		return t.SliceRows(expert*rows, rows)
	}
	p := e.Product
	if p.A = p.A.SliceRows(first, count); p.TransposeA {
		p.Out, p.B = own(p.Out), p.B.SliceRows(first, count)
	} else {
		p.Out, p.B, p.Bias = p.Out.SliceRows(first, count), own(p.B), own(p.Bias)
	}
	switch {
	case count > 0:
		return &p
	case p.TransposeA && !p.Accumulate:
		return &Clear{X: p.Out}
	}
	return nil
}

func (*Route) op()             {}
func (*Dispatch) op()          {}
func (*ExpertMatMul) op()      {}
func (*GatedExpertMatMul) op() {}
func (*Combine) op()           {}
func (*RouteGradient) op()     {}
func (*CombineGradient) op()   {}
func (*ExpertProduct) op()     {}
