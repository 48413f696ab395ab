package cpu

import (
	"math"

	"lmx/kernels"
)

func (d *device) route(op *kernels.Route) error {
	c := alike(&op.Logits, &op.Weights)
	c.index("Chosen", op.Chosen, 1, op.Logits.Cols+1)
	return d.eachRow(c, op, op.Logits.Rows, (32+16*op.Chosen)*op.Logits.Cols, routeRow)
}

func routeRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.Route)
	logits, weights := floatRow(&op.Logits, row), floatRow(&op.Weights, row)
	powers, total := w.powers(logits)
	clear(weights)
	if math.IsNaN(float64(total)) {
		for expert := range op.Chosen {
			weights[expert] = total
		}
		return
	}
	// Until all are chosen, a weight of 1 marks those that are.
	var chosen float32
	for range op.Chosen {
		best := -1
		for expert, logit := range logits {
			if weights[expert] == 0 && (best < 0 || logit > logits[best]) {
				best = expert
			}
		}
		weights[best], chosen = 1, chosen+powers[best]
	}
	if op.Normalize {
		total = chosen
	}
	for expert := range weights {
		weights[expert] *= powers[expert] / total
	}
}

// powers returns what a softmax divides, in the worker's scratch memory, and what it divides by.
func (w *worker) powers(logits []float32) (powers []float32, total float32) {
	powers = grow(&w.floats, len(logits))
	return powers, w.ExpSum(powers, logits, w.Maximum(logits), 1)
}

func (c *checker) routing(r *kernels.Routing) {
	c.tensor("Places", &r.Places, kernels.I32, r.Places.Rows, r.Experts())
	c.tensor("Tokens", &r.Tokens, kernels.I32, r.Capacity(), 1)
	c.tensor("Starts", &r.Starts, kernels.I32, r.Experts()+1, 1)
	c.index("the number of experts", r.Experts(), 1, kernels.MaxExperts+1)
}

// places checks a routing for an op that goes from tokens to their pairs.
func (c *checker) places(r *kernels.Routing) {
	c.routing(r)
	for token := 0; token < r.Places.Rows && c.err == nil; token++ {
		for _, row := range intRow(&r.Places, token) {
			c.index("Places", int(row), -1, r.Capacity())
		}
	}
}

// starts checks a routing for an op that goes from experts to their pairs.
func (c *checker) starts(r *kernels.Routing) {
	c.routing(r)
	for expert, before := 0, 0; expert <= r.Experts() && c.err == nil; expert++ {
		c.index("Starts", indexAt(&r.Starts, expert), before, r.Capacity()+1)
		before = indexAt(&r.Starts, expert)
	}
}

func rowsOf(r *kernels.Routing, expert int) (first, count int) {
	first = indexAt(&r.Starts, expert)
	return first, indexAt(&r.Starts, expert+1) - first
}

// dispatch runs on one thread: it does a few operations for each number that the router's product made.
func (d *device) dispatch(op *kernels.Dispatch) error {
	var c checker
	r, tokens := &op.Routing, op.Weights.Rows
	c.routing(r)
	if c.floats("Weights", &op.Weights, r.Places.Rows, r.Experts()); c.err != nil || tokens == 0 {
		return c.err
	}
	var next [kernels.MaxExperts + 1]int
	for token := range tokens {
		for expert, weight := range floatRow(&op.Weights, token) {
			if weight != 0 {
				next[expert+1]++
			}
		}
	}
	for expert := range r.Experts() + 1 {
		if expert > 0 {
			next[expert] += next[expert-1]
		}
		intRow(&r.Starts, expert)[0] = int32(min(next[expert], r.Capacity()))
	}
	for token := range tokens {
		places := intRow(&r.Places, token)
		for expert, weight := range floatRow(&op.Weights, token) {
			if places[expert] = -1; weight != 0 && next[expert] < r.Capacity() {
				places[expert], intRow(&r.Tokens, next[expert])[0] = int32(next[expert]), int32(token)
				next[expert]++
			}
		}
	}
	for row := next[r.Experts()]; row < r.Capacity(); row++ {
		intRow(&r.Tokens, row)[0] = -1
	}
	return nil
}

func (c *checker) experts(w kernels.Weight, r *kernels.Routing) []weight {
	loaded := c.weight(w)
	if c.require(c.err != nil || len(loaded.experts) == r.Experts(), "a weight with a matrix for each expert"); c.err != nil {
		return nil
	}
	return loaded.experts
}

func (d *device) expertMatMul(op *kernels.ExpertMatMul) error {
	var c checker
	r, j := &op.Routing, &d.product
	c.starts(r)
	experts := c.experts(op.W, r)
	if c.err != nil || r.Places.Rows == 0 {
		return c.err
	}
	c.floats("Out", &op.Out, r.Capacity(), experts[0].rows)
	c.optional("Bias", &op.Bias, r.Experts(), experts[0].rows)
	j.begin(d.opNumber, &op.Out, &op.X, false)
	if op.ByToken {
		j.sources = &r.Tokens
		c.floats("X", &op.X, r.Places.Rows, op.W.Cols)
		for row := range indexAt(&r.Starts, r.Experts()) {
			c.index("Tokens", indexAt(&r.Tokens, row), 0, op.X.Rows)
		}
	} else {
		c.floats("X", &op.X, r.Capacity(), op.W.Cols)
	}
	if c.err != nil {
		return c.err
	}
	for expert := range experts {
		first, count := rowsOf(r, expert)
		j.add(&experts[expert], optionalRow(&op.Bias, expert), first, count, d.TileRows)
	}
	j.finish(d.pool)
	return nil
}

func (c *checker) combine(op *kernels.Combine) {
	r := &op.Routing
	c.places(r)
	c.floats("X", &op.X, r.Capacity(), op.X.Cols)
	c.optional("Weights", &op.Weights, r.Places.Rows, r.Experts())
}

// pairsCost is a rough count of the operations in going through a token's pairs.
func pairsCost(op *kernels.Combine) int {
	return 4 * op.X.Cols * (1 + op.X.Rows/max(1, op.Routing.Places.Rows))
}

func (d *device) combine(op *kernels.Combine) error {
	var c checker
	c.combine(op)
	c.floats("Out", &op.Out, op.Routing.Places.Rows, op.X.Cols)
	return d.eachRow(c, op, op.Out.Rows, pairsCost(op), combineRow)
}

func combineRow(w *worker, o kernels.Op, token int) {
	op := o.(*kernels.Combine)
	sum, weights := grow(&w.floats, op.X.Cols), optionalRow(&op.Weights, token)
	clear(sum)
	for expert, row := range intRow(&op.Routing.Places, token) {
		switch {
		case row < 0:
		case weights == nil:
			w.AddScaled(sum, floatRow(&op.X, int(row)), 1)
		default:
			w.AddScaled(sum, floatRow(&op.X, int(row)), weights[expert])
		}
	}
	if op.Accumulate {
		w.AddScaled(floatRow(&op.Out, token), sum, 1)
	} else {
		copy(floatRow(&op.Out, token), sum)
	}
}

func routeGradientRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.RouteGradient)
	weights, dLogits := floatRow(&op.Route.Weights, row), floatRow(&op.DLogits, row)
	shares, total := weights, float32(1)
	if !op.Route.Normalize {
		shares, total = w.powers(floatRow(&op.Route.Logits, row))
	}
	w.times(dLogits, weights, floatRow(&op.DWeights, row))
	w.AddScaled(dLogits, shares, -w.Sum(dLogits)/total)
}

func (d *device) combineGradient(op *kernels.CombineGradient) error {
	c, r := alike(&op.Combine.X, &op.DX), &op.Combine.Routing
	c.combine(&op.Combine)
	c.require(op.Combine.Weights.Present(), "weights")
	c.floats("DWeights", &op.DWeights, r.Places.Rows, r.Experts())
	c.floats("DOut", &op.DOut, r.Places.Rows, op.DX.Cols)
	return d.eachRow(c, op, op.DOut.Rows, 3*pairsCost(&op.Combine), combineGradientRow)
}

func combineGradientRow(w *worker, o kernels.Op, token int) {
	op := o.(*kernels.CombineGradient)
	dOut, dWeights, weights := floatRow(&op.DOut, token), floatRow(&op.DWeights, token), floatRow(&op.Combine.Weights, token)
	terms := grow(&w.floats, len(dOut))
	for expert, row := range intRow(&op.Combine.Routing.Places, token) {
		if dWeights[expert] = 0; row >= 0 {
			w.times(terms, dOut, floatRow(&op.Combine.X, int(row)))
			dWeights[expert] = w.Sum(terms)
			w.Affine(floatRow(&op.DX, int(row)), dOut, 0, weights[expert])
		}
	}
}

func (d *device) expertProduct(op *kernels.ExpertProduct) error {
	var c checker
	var frozen []weight
	r, p := &op.Routing, &op.Product
	if c.starts(r); !p.B.Present() {
		frozen = c.experts(p.W, r)
	}
	byPair := &p.Out
	if p.TransposeA {
		byPair = &p.B
	}
	c.require(p.A.Rows == r.Capacity() && byPair.Rows == r.Capacity(), "a row for each pair")
	for expert := 0; expert < r.Experts() && c.err == nil; expert++ {
		first, count := rowsOf(r, expert)
		part := op.Part(expert, first, count)
		if product, ok := part.(*kernels.Product); ok && frozen != nil {
			w := &frozen[expert]
			product.W = kernels.Weight{Buffer: w, Rows: w.rows, Cols: w.cols}
		}
		if part != nil {
			c.err = d.runTraining(part)
		}
	}
	return c.err
}
