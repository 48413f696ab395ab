package nn

import (
	"slices"

	"lmx/runtime/internal/hooks"
)

// whole is the shape of a site that has no parts.
func whole(width int) hooks.Shape { return hooks.Shape{Parts: 1, Width: width} }

// SiteShape is the shape of a site in one layer, if that layer has it.
func (s *Stack) SiteShape(point hooks.Point) (shape hooks.Shape, ok bool) {
	switch point.Site {
	case hooks.EmbeddingNormalized:
		return whole(s.Width()), s.Embedding.Norm != nil
	case hooks.FinalNormalized:
		return whole(s.Width()), s.FinalNorm != nil
	case hooks.Embedding, hooks.FinalNorm:
		return whole(s.Width()), true
	case hooks.Logits:
		return whole(s.Logits), s.Logits > 0
	}
	return s.Blocks[point.Layer].siteShape(s, point.Site)
}

// Precedes reports whether a token is done with one point before it comes to another.
func (s *Stack) Precedes(a, b hooks.Point) bool {
	order := func(p hooks.Point) []int {
		own := slices.Index(hooks.Sites, p.Site)
		if isInput := p.Site == hooks.MLPInputNormalized || p.Site == hooks.MLPInput; isInput && s.Blocks[p.Layer].Parallel {
			return []int{p.Layer, slices.Index(hooks.Sites, hooks.Head), own}
		}
		return []int{p.Depth(len(s.Blocks)), own}
	}
	return slices.Compare(order(a), order(b)) < 0
}
