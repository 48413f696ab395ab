package runtime

import (
	"lmx/runtime/internal/hooks"
)

// A Site is a place in a model. Sites have the same names in every family.
type Site string

// The sites; see [Site.Doc]. transformers' hidden_states are Embedding, the Residual of every layer but the last, and FinalNorm.
const (
	EmbeddingNormalized      = Site(hooks.EmbeddingNormalized)
	Embedding                = Site(hooks.Embedding)
	BlockInput               = Site(hooks.BlockInput)
	AttentionInputNormalized = Site(hooks.AttentionInputNormalized)
	AttentionInput           = Site(hooks.AttentionInput)
	QueryNormalized          = Site(hooks.QueryNormalized)
	KeyNormalized            = Site(hooks.KeyNormalized)
	Query                    = Site(hooks.Query)
	Key                      = Site(hooks.Key)
	Value                    = Site(hooks.Value)
	QueryRotated             = Site(hooks.QueryRotated)
	KeyRotated               = Site(hooks.KeyRotated)
	AttentionScores          = Site(hooks.AttentionScores)
	AttentionWeights         = Site(hooks.AttentionWeights)
	Head                     = Site(hooks.Head)
	HeadOut                  = Site(hooks.HeadOut)
	AttentionOutNormalized   = Site(hooks.AttentionOutNormalized)
	AttentionOut             = Site(hooks.AttentionOut)
	ResidualMidNormalized    = Site(hooks.ResidualMidNormalized)
	ResidualMid              = Site(hooks.ResidualMid)
	MLPInputNormalized       = Site(hooks.MLPInputNormalized)
	MLPInput                 = Site(hooks.MLPInput)
	RouterLogits             = Site(hooks.RouterLogits)
	ExpertWeights            = Site(hooks.ExpertWeights)
	MLPPre                   = Site(hooks.MLPPre)
	MLPUp                    = Site(hooks.MLPUp)
	MLPHidden                = Site(hooks.MLPHidden)
	MLPOutNormalized         = Site(hooks.MLPOutNormalized)
	MLPOut                   = Site(hooks.MLPOut)
	ResidualNormalized       = Site(hooks.ResidualNormalized)
	Residual                 = Site(hooks.Residual)
	FinalNormalized          = Site(hooks.FinalNormalized)
	FinalNorm                = Site(hooks.FinalNorm)
	Logits                   = Site(hooks.Logits)
)

// Sites lists the sites in the order that a token meets them. No model has them all.
func Sites() []Site {
	sites := make([]Site, len(hooks.Sites))
	for i, site := range hooks.Sites {
		sites[i] = Site(site)
	}
	return sites
}

// An Axis is what the parts of a site stand for, or its columns.
type Axis string

// The axes.
const (
	NoAxis        = Axis(hooks.NoAxis)
	HeadAxis      = Axis(hooks.HeadAxis)
	ExpertAxis    = Axis(hooks.ExpertAxis)
	WidthAxis     = Axis(hooks.WidthAxis)
	HeadWidthAxis = Axis(hooks.HeadWidthAxis)
	NeuronAxis    = Axis(hooks.NeuronAxis)
	KeyAxis       = Axis(hooks.KeyAxis) // the tokens that are attended to
	VocabAxis     = Axis(hooks.VocabAxis)
)

// Doc says in a sentence what the site holds.
func (s Site) Doc() string { return hooks.Site(s).Doc() }

// Layered reports whether the site is in the layers. The others occur once, as layer 0.
func (s Site) Layered() bool { return hooks.Site(s).Layered() }

// Axes says what a site's parts are, if it has any, and its columns. In a mixture of experts, the
// sites of neurons also have a part for each expert.
func (s Site) Axes() (parts, columns Axis) {
	p, c := hooks.Site(s).Axes()
	return Axis(p), Axis(c)
}

// OverKeys reports whether the site has a column for each token that is attended to.
func (s Site) OverKeys() bool { return hooks.Site(s).OverKeys() }

// FeedsSoftmax reports whether the site's values go to a softmax within the model, so that −∞ leaves a column out.
func (s Site) FeedsSoftmax() bool { return s == AttentionScores || s == RouterLogits }

// sitesWith lists the sites that have an axis.
func sitesWith(axis Axis) (sites []Site) {
	for _, site := range Sites() {
		if parts, columns := site.Axes(); parts == axis || columns == axis {
			sites = append(sites, site)
		}
	}
	return sites
}
