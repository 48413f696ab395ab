package cpu

import (
	"math"

	"lmx/kernels"
)

// logitBlock is how many weights are summed in f32 before the sum goes on in f64.
const logitBlock = 256

// blockWeights returns exp(β·(x − top)) for one block of a row, and their sum.
func (w *worker) blockWeights(x []float32, block int, top, beta float32) ([]float32, float32) {
	x = x[block*logitBlock:]
	weights := grow(&w.floats, min(logitBlock, len(x)))
	return weights, w.ExpSum(weights, x, top, beta)
}

// weigh leaves in w.sums the sum of the weights before each block, and returns the total.
func (w *worker) weigh(x []float32, top, beta float32) (total float64) {
	w.sums = w.sums[:0]
	for block := range ceilDiv(len(x), logitBlock) {
		w.sums = append(w.sums, total)
		_, sum := w.blockWeights(x, block, top, beta)
		total += float64(sum)
	}
	return total
}

func (d *device) logSoftmax(op *kernels.LogSoftmax) error {
	var c checker
	c.floats("X", &op.X, op.X.Rows, op.X.Cols)
	return d.eachRow(c, op, op.X.Rows, 20*op.X.Cols, logSoftmaxRow)
}

func logSoftmaxRow(w *worker, o kernels.Op, row int) {
	x := floatRow(&o.(*kernels.LogSoftmax).X, row)
	top := w.Maximum(x)
	logTotal := math.Log(w.weigh(x, top, 1))
	// In two steps: their sum would round away the small log-probability of a likely token.
	w.Affine(x, x, top, 1)
	w.Affine(x, x, float32(logTotal), 1)
}

func (d *device) entropy(op *kernels.Entropy) error {
	var c checker
	c.floats("X", &op.X, op.X.Rows, op.X.Cols)
	c.floats("Out", &op.Out, op.X.Rows, 1)
	return d.eachRow(c, op, op.X.Rows, 20*op.X.Cols, entropyRow)
}

func entropyRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.Entropy)
	x, sum := floatRow(&op.X, row), 0.0
	for block := range ceilDiv(len(x), logitBlock) {
		probabilities, _ := w.blockWeights(x, block, 0, 1)
		for i, probability := range probabilities {
			if probability != 0 {
				sum -= float64(probability * x[block*logitBlock+i])
			}
		}
	}
	floatRow(&op.Out, row)[0] = float32(sum)
}

func (d *device) topK(op *kernels.TopK) error {
	var c checker
	rows, k := op.X.Rows, op.Values.Cols
	c.floats("X", &op.X, rows, op.X.Cols)
	c.floats("Values", &op.Values, rows, k)
	c.tensor("Indices", &op.Indices, kernels.I32, rows, k)
	c.index("the number to select", k, 1, min(kernels.MaxTopK, op.X.Cols)+1)
	return d.eachRow(c, op, rows, 4*op.X.Cols, topKRow)
}

// topKRow keeps the best so far in order, and scans for whatever beats the last of them.
func topKRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.TopK)
	x, values, indices := floatRow(&op.X, row), floatRow(&op.Values, row), intRow(&op.Indices, row)
	last := len(values) - 1
	for i := 0; i < len(x); i++ {
		if i > last {
			if i += w.FirstAbove(x[i:], values[last]); i == len(x) {
				return
			}
		}
		at := min(i, last)
		for ; at > 0 && x[i] > values[at-1]; at-- {
			values[at], indices[at] = values[at-1], indices[at-1]
		}
		values[at], indices[at] = x[i], int32(i)
	}
}

func (d *device) draw(op *kernels.Draw) error {
	var c checker
	draws := op.Table.Rows
	c.floats("X", &op.X, op.X.Rows, op.X.Cols)
	c.tensor("Table", &op.Table, kernels.I32, draws, kernels.DrawColumns)
	c.tensor("Tokens", &op.Tokens, kernels.I32, draws, 1)
	c.floats("LogProbs", &op.LogProbs, draws, 2)
	for i := 0; i < draws && c.err == nil; i++ {
		c.index("a draw's row", int(intRow(&op.Table, i)[kernels.DrawRow]), 0, op.X.Rows)
	}
	return d.eachRow(c, op, draws, 16*op.X.Cols, drawRun)
}

// drawRun makes the run of draws from one distribution that begins at first, if one does.
func drawRun(w *worker, o kernels.Op, first int) {
	op := o.(*kernels.Draw)
	entry := intRow(&op.Table, first)
	inRun := func(i int) bool {
		other := intRow(&op.Table, i)
		return other[kernels.DrawRow] == entry[kernels.DrawRow] && other[kernels.DrawInverseTemperature] == entry[kernels.DrawInverseTemperature]
	}
	if first > 0 && inRun(first-1) {
		return
	}
	x, beta := floatRow(&op.X, int(entry[kernels.DrawRow])), math.Float32frombits(uint32(entry[kernels.DrawInverseTemperature]))
	top := w.Maximum(x)
	total := w.weigh(x, top, beta)
	for i := first; i < op.Table.Rows && inRun(i); i++ {
		token, logProbs := 0, floatRow(&op.LogProbs, i)
		if math.IsNaN(total) {
			logProbs[0], logProbs[1] = float32(total), float32(total)
		} else {
			u := math.Float32frombits(uint32(intRow(&op.Table, i)[kernels.DrawUniform]))
			token = w.pick(x, top, beta, float64(u)*total)
			logProbs[0], logProbs[1] = x[token], float32(float64(beta)*(float64(x[token])-float64(top))-math.Log(total))
		}
		intRow(&op.Tokens, i)[0] = int32(token)
	}
}

// pick finds the block in which the running sum passes target, and then the token.
func (w *worker) pick(x []float32, top, beta float32, target float64) (token int) {
	block := 0
	for block+1 < len(w.sums) && w.sums[block+1] <= target {
		block++
	}
	weights, _ := w.blockWeights(x, block, top, beta)
	sum := w.sums[block]
	for i, weight := range weights {
		if weight > 0 {
			token = block*logitBlock + i
			if sum += float64(weight); sum > target {
				break
			}
		}
	}
	return token
}
