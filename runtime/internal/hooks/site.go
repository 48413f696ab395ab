package hooks

// A Site is a place in a transformer. Sites have the same names in every family. The part of a model
// that has one offers it to the hooks, and gives its size.
type Site string

// The sites.
const (
	EmbeddingNormalized      Site = "embedding_normalized"
	Embedding                Site = "embedding"
	BlockInput               Site = "block_input"
	AttentionInputNormalized Site = "attention_input_normalized"
	AttentionInput           Site = "attention_input"
	QueryNormalized          Site = "query_normalized"
	KeyNormalized            Site = "key_normalized"
	Query                    Site = "query"
	Key                      Site = "key"
	Value                    Site = "value"
	QueryRotated             Site = "query_rotated"
	KeyRotated               Site = "key_rotated"
	AttentionScores          Site = "attention_scores"
	AttentionWeights         Site = "attention_weights"
	Head                     Site = "head"
	HeadOut                  Site = "head_out"
	AttentionOutNormalized   Site = "attention_out_normalized"
	AttentionOut             Site = "attention_out"
	ResidualMidNormalized    Site = "residual_mid_normalized"
	ResidualMid              Site = "residual_mid"
	MLPInputNormalized       Site = "mlp_input_normalized"
	MLPInput                 Site = "mlp_input"
	RouterLogits             Site = "router_logits"
	ExpertWeights            Site = "expert_weights"
	MLPPre                   Site = "mlp_pre"
	MLPUp                    Site = "mlp_up"
	MLPHidden                Site = "mlp_hidden"
	MLPOutNormalized         Site = "mlp_out_normalized"
	MLPOut                   Site = "mlp_out"
	ResidualNormalized       Site = "residual_normalized"
	Residual                 Site = "residual"
	FinalNormalized          Site = "final_normalized"
	FinalNorm                Site = "final_norm"
	Logits                   Site = "logits"
)

const once, layered = false, true

// A declaration is all that validation, suggestions and the manual know of a site.
type declaration struct {
	site           Site
	layered        bool
	parts, columns Axis
	doc            string
}

// declarations are in the order that a token meets the sites.
var declarations = []declaration{
	{EmbeddingNormalized, once, NoAxis, WidthAxis, "The embedding's norm, before its gain."},
	{Embedding, once, NoAxis, WidthAxis, "The first block's input."},
	{BlockInput, layered, NoAxis, WidthAxis, "A block's input."},
	{AttentionInputNormalized, layered, NoAxis, WidthAxis, "The norm on attention's input, before its gain."},
	{AttentionInput, layered, NoAxis, WidthAxis, "What attention reads."},
	{QueryNormalized, layered, HeadAxis, HeadWidthAxis, "The norm on queries, before its gain."},
	{KeyNormalized, layered, HeadAxis, HeadWidthAxis, "The norm on keys, before its gain."},
	{Query, layered, HeadAxis, HeadWidthAxis, "Each head's query, before rotary positions."},
	{Key, layered, HeadAxis, HeadWidthAxis, "Each key-value head's key, before rotary positions."},
	{Value, layered, HeadAxis, HeadWidthAxis, "Each key-value head's value."},
	{QueryRotated, layered, HeadAxis, HeadWidthAxis, "Each head's query, after rotary positions."},
	{KeyRotated, layered, HeadAxis, HeadWidthAxis, "Each key-value head's key, after rotary positions."},
	{AttentionScores, layered, HeadAxis, KeyAxis, "Each head's scores for the keys, before the softmax."},
	{AttentionWeights, layered, HeadAxis, KeyAxis, "Each head's weights over the keys."},
	{Head, layered, HeadAxis, HeadWidthAxis, "Each head's output, before the output projection."},
	{HeadOut, layered, HeadAxis, WidthAxis, "What each head writes through the output projection, without its bias."},
	{AttentionOutNormalized, layered, NoAxis, WidthAxis, "The norm on attention's output, before its gain."},
	{AttentionOut, layered, NoAxis, WidthAxis, "What self-attention adds to the residual stream."},
	{ResidualMidNormalized, layered, NoAxis, WidthAxis, "The norm on the stream after attention, before its gain."},
	{ResidualMid, layered, NoAxis, WidthAxis, "The stream after attention."},
	{MLPInputNormalized, layered, NoAxis, WidthAxis, "The norm on the MLP's input, before its gain."},
	{MLPInput, layered, NoAxis, WidthAxis, "What the MLP reads."},
	{RouterLogits, layered, NoAxis, ExpertAxis, "The router's logit for each expert."},
	{ExpertWeights, layered, NoAxis, ExpertAxis, "The weight of each expert, which is 0 unless it is chosen."},
	{MLPPre, layered, NoAxis, NeuronAxis, "The MLP's state before the activation, which in a gated MLP is the gate."},
	{MLPUp, layered, NoAxis, NeuronAxis, "What the activated gate multiplies."},
	{MLPHidden, layered, NoAxis, NeuronAxis, "The MLP's activations."},
	{MLPOutNormalized, layered, NoAxis, WidthAxis, "The norm on the MLP's output, before its gain."},
	{MLPOut, layered, NoAxis, WidthAxis, "What the MLP adds to the stream."},
	{ResidualNormalized, layered, NoAxis, WidthAxis, "The norm on a block's output, before its gain."},
	{Residual, layered, NoAxis, WidthAxis, "A block's output."},
	{FinalNormalized, once, NoAxis, WidthAxis, "The final norm, before its gain."},
	{FinalNorm, once, NoAxis, WidthAxis, "What the head reads."},
	{Logits, once, NoAxis, VocabAxis, "The head's output."},
}

// Sites lists the sites in that order.
var Sites, declared = func() (sites []Site, declared map[Site]declaration) {
	declared = map[Site]declaration{}
	for _, d := range declarations {
		sites, declared[d.site] = append(sites, d.site), d
	}
	return sites, declared
}()

// Layered reports whether the site is in the layers. The others occur once, as layer 0.
func (s Site) Layered() bool { return declared[s].layered }

// Axes says what a site's parts and columns are. In a mixture, the sites of neurons also have a part for each expert.
func (s Site) Axes() (parts, columns Axis) { return declared[s].parts, declared[s].columns }

// Doc says what a site holds.
func (s Site) Doc() string { return declared[s].doc }
