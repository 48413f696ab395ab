package tokensets

import (
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/simplex"
	"lmx/internal/table"
)

const facesVersion = "faces 1"

var facesFields = []table.Field{
	tabular.Field("contexts", table.Int, "How many contexts were read, from the start."),
	tabular.ListField("ids", table.Int.Type(), "Some of the tokens, in the order given."),
	tabular.ListField("words", table.String.Type(), "Their texts."),
	tabular.Field("count", table.Int, "How many of those contexts have a set with these of the tokens and no other."),
}

var FacesBlock = &step.Schema{
	Type:  "faces",
	Named: true,
	Doc:   "Finds which of a few tokens are candidates together: the simplicial complex on those tokens.",
	Attributes: []step.Attribute{
		setsAttribute,
		{Name: "ids", Type: lang.ListOf(lang.Whole), Required: true, Doc: "At most 64 tokens. A `census` gives each one's id."},
		{Name: "at", Type: lang.ListOf(lang.Whole), Doc: "The numbers of contexts at which to count. By default, and for any that is larger, all."},
	},
	Yields: []step.Yield{{Doc: "`faces.NAME` is a table:", Fields: facesFields}},
	Costly: true,
	Build:  buildFaces,
}

func buildFaces(a *step.Args) (step.Result, error) {
	sets, ok := step.Handle[*candidateSets](a, "sets")
	if !ok {
		return step.Result{}, nil
	}
	stops, ids := checkedStops(a, "at", sets.contexts()), faceTokens(a, sets.vocabulary())
	if !a.Ready() {
		return step.Result{Table: keyedTable(a, 2, facesFields, nil)}, nil
	}
	found, err := remembered(a, sets, []any{facesVersion, ids, stops}, func() (lists [][]simplex.Face, err error) {
		faces, read := simplex.NewFaces(ids), 0
		err = sets.each(a.Context, func(set simplex.Set) {
			if len(lists) < len(stops) {
				faces.Add(set)
				if read++; read == stops[len(lists)] {
					lists = append(lists, faces.List())
				}
			}
		})
		return lists, err
	})
	if err != nil {
		return step.Result{}, err
	}
	tokenizer, err := sets.model.Tokenizer(a.Context)
	if err != nil {
		return step.Result{}, err
	}
	words := table.Map(ids, tokenizer.TokenText)
	var rows [][]any
	for i, faces := range *found {
		for _, face := range faces {
			rows = append(rows, []any{stops[i], table.Map(face.Vertices, func(v int) int64 { return int64(ids[v]) }), tabular.Pick(words, face.Vertices), face.Count})
		}
	}
	return step.Result{Table: keyedTable(a, 2, facesFields, rows)}, nil
}

func faceTokens(a *step.Args, vocabulary int) (ids []int32) {
	given := a.Ints("ids")
	if len(given) > simplex.MaxVertices {
		a.Errorf("ids", "Too many tokens", "There are %d, and the limit is %d.", len(given), simplex.MaxVertices)
	}
	for i := 0; i < len(given) && a.Known("ids") && !a.Failed(); i++ {
		if given[i] < 0 || given[i] >= vocabulary || slices.Contains(given[:i], given[i]) {
			a.Errorf("ids", "Invalid value", "The ids must be distinct, and from 0 to %d. %d is not.", vocabulary-1, given[i])
		}
		ids = append(ids, int32(given[i]))
	}
	return ids
}
