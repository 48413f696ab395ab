package nn

import (
	"lmx/kernels"
	"lmx/runtime/tensor"
)

// Card says which card holds a layer. The first also has the embedding and the head, which in a large model weigh about two layers.
func (s *Stack) Card(layer, layers int) int {
	ends := min(2, layers/8)
	return (layer + ends) * s.Cards / (layers + ends)
}

// MoveTo hands the work and some tensors to the card that holds a layer.
func (s *Stack) MoveTo(p *Pass, layer int, tensors ...kernels.Tensor) {
	p.moveTo(s.Card(layer, len(s.Blocks)), tensors)
}

// ShareWeights has formulas use the model's own copy of a weight, which is on the first card, whenever they run there.
func (p *Pass) ShareWeights(loaded func(tensor.Source) (kernels.Weight, bool)) {
	p.Machine.Loaded = func(source tensor.Source) (kernels.Weight, bool) {
		w, ok := loaded(source)
		return w, ok && p.card == 0
	}
}

// Leave hands them back to the first card, where a pass begins and ends.
func (p *Pass) Leave(tensors ...kernels.Tensor) { p.moveTo(0, tensors) }

func (p *Pass) moveTo(card int, tensors []kernels.Tensor) {
	if card != p.card {
		p.card = card
		p.Add(&kernels.Move{Card: card, Tensors: append([]kernels.Tensor(nil), tensors...)})
	}
}
