package hooks

// An Axis is what the parts of a site stand for, or its columns.
type Axis string

// The axes.
const (
	NoAxis        Axis = ""
	HeadAxis      Axis = "head"
	ExpertAxis    Axis = "expert"
	WidthAxis     Axis = "width"
	HeadWidthAxis Axis = "head_width"
	NeuronAxis    Axis = "neuron"
	KeyAxis       Axis = "key"
	VocabAxis     Axis = "vocab"
)

// A Shape is a site's size for one token in one layer.
type Shape struct {
	PartAxis Axis // NoAxis if the site is all of one piece
	Parts    int
	Width    int // of one part; 0 if there is a column for each key
}
