package report

import (
	"encoding/json"
	"math"
)

// A Reading is some texts, token by token, with values to colour them by.
type Reading struct {
	Texts []TokenText `json:"texts"`
	// Colors names the values that each text has.
	Colors []string `json:"colors"`
	// LeftOut is how many further texts did not fit on the page.
	LeftOut int `json:"-"`
}

// A TokenText is one text of a Reading.
type TokenText struct {
	Tokens []Token `json:"-"`
	// Values has, for each of the Reading's Colors, a number or nil for each token.
	Values    [][]any    `json:"values"`
	Attention *Attention `json:"attention,omitempty"`
}

// A Token is its part of a text, which is empty if a later token completes its character.
type Token struct {
	Text, Note string
	InPrompt   bool
}

// Attention is the weights that some tokens give to others.
type Attention struct {
	// Layers and Heads are nil if the weights are of no one layer or head.
	Layers []int `json:"layers"`
	Heads  []int `json:"heads"`
	// Queries and Keys are places among the text's tokens.
	Queries []int `json:"queries"`
	Keys    []int `json:"keys"`
	// Weights is [queries, layers, heads, keys], as PackWeight gives them.
	Weights []byte `json:"weights"`
}

// PackWeight holds a weight from 0 to 1 in a byte. The square root keeps small weights apart, and none is out by more than 0.004.
func PackWeight(weight float32) byte { return byte(math.Round(255 * math.Sqrt(float64(weight)))) }

// Data is what the page's script reads.
func (r *Reading) Data() (string, error) {
	data, err := json.Marshal(r)
	return string(data), err
}
