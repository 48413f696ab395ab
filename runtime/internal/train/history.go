package train

// A Step is one update. Its loss and gradient are from before it, and its validation from after.
type Step struct {
	Epoch        float64 `json:"epoch"`
	Loss         float64 `json:"loss"`
	LearningRate float64 `json:"learning_rate"`
	GradientNorm float64 `json:"gradient_norm"`

	Validated          bool    `json:"validated,omitempty"`
	ValidationLoss     float64 `json:"validation_loss,omitempty"`
	ValidationAccuracy float64 `json:"validation_accuracy,omitempty"`
}

// Best returns the number, from 1, of the first step with the least validation loss, and how many
// validations came after it. With none, it is the last step.
func (r *Record) Best() (best, since int) {
	for i, step := range r.History {
		switch {
		case !step.Validated:
		case best == 0 || step.ValidationLoss < r.History[best-1].ValidationLoss:
			best, since = i+1, 0
		default:
			since++
		}
	}
	if best == 0 {
		return len(r.History), 0
	}
	return best, since
}
