package kernels

// LogSoftmax turns each row of logits into log-probabilities, in place. −Inf stays −Inf. A row
// with a NaN or +Inf becomes all NaN, so that a broken model cannot pass for a confident one.
type LogSoftmax struct {
	X Tensor // F32
}

// Entropy is −Σ x·eˣ over each row of log-probabilities, in nats. A probability of 0 adds nothing.
type Entropy struct {
	Out Tensor // F32 [n, 1]
	X   Tensor // F32 [n, vocabulary]
}

// MaxTopK is the most that TopK selects.
const MaxTopK = 256

// TopK selects the k largest of each row, largest first and ties by lowest index. A row of NaN
// gives NaN values, with indices within the row.
type TopK struct {
	Values  Tensor // F32 [n, k], k ≤ min(MaxTopK, X.Cols)
	Indices Tensor // I32 [n, k]
	X       Tensor // F32 [n, vocabulary]
}

// The columns of Draw.Table.
const (
	DrawRow                = iota // the row of X
	DrawInverseTemperature        // the bits of β, a float32 above 0
	DrawUniform                   // the bits of u, a float32 in [0, 1)
	DrawColumns
)

// Draw samples from a whole vocabulary. With weights w = exp(β·(x − max x)), it picks the first
// index at which their running sum exceeds u·Σw; if rounding leaves none, the last with w > 0.
// It never picks an index whose weight is 0. A row of NaN gives token 0 and NaN.
type Draw struct {
	Tokens   Tensor // I32 [draws, 1]
	LogProbs Tensor // F32 [draws, 2]: x at the token, and log(w/Σw) at the token
	X        Tensor // F32 [n, vocabulary]
	Table    Tensor // dense I32 [draws, DrawColumns]; draws from one row stand together
}

func (*LogSoftmax) op() {}
func (*Entropy) op()    {}
func (*TopK) op()       {}
func (*Draw) op()       {}
