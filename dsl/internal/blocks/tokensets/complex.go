package tokensets

import (
	"context"
	"errors"
	"sync"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/simplex"
	"lmx/internal/store"
	"lmx/internal/table"
)

const (
	complexVersion = "complex 2"
	maxSimplices   = 1_000_000
	shownWords     = 40
)

var complexFields = []table.Field{
	tabular.Field("index", table.Int, "From 0."),
	tabular.Field("size", table.Int, "How many tokens it has."),
	tabular.Field("closeness", table.Float, "`inside` over `near`."),
	tabular.Field("inside", table.Int, "How many of the sets lie inside it."),
	tabular.Field("near", table.Int, "Those, and the others that share at least `overlap` tokens with it."),
	tabular.ListField("words", table.String.Type(), "The texts of its first 40 tokens."),
	tabular.Field("ids", table.TokenIDs, "Its tokens. First come those that best tell the sets near it from the others."),
}

var ComplexBlock = &step.Schema{
	Type:  "complex",
	Named: true,
	Doc:   "Grows large simplices, each from a random candidate set, so that they hold the sets of similar contexts. The sets are indexed in memory, at 8 bytes a token.",
	Attributes: []step.Attribute{
		setsAttribute,
		{Name: "simplices", Type: lang.Whole, Required: true, Bound: step.From(1, maxSimplices), Doc: "How many. Raising it only adds more."},
		{Name: "cycles", Type: lang.Whole, Default: 10, Bound: step.From(0, 10_000), Doc: "How often tokens are added."},
		{Name: "add", Type: lang.Whole, Default: 30, Bound: step.From(1, 10_000), Doc: "How many each time: those of highest score times weight, among the tokens that some set has added to."},
		{Name: "overlap", Type: lang.Whole, Default: 15, Bound: step.AtLeast(1), Doc: "A set adds 1 to its tokens' scores if it shares more tokens than this with the simplex, or lies inside it."},
		{Name: "penalty", Type: lang.Number, Default: 1, Bound: step.AtLeast(0), Doc: "What any other set takes from them."},
		{Name: "weight_power", Type: lang.Number, Default: 0.5, Bound: step.From(0, 1), Doc: "A token's weight is its frequency in the sets, to this power."},
		{Name: "min_size", Type: lang.Whole, Default: 150, Bound: step.AtLeast(0), Doc: "Of the stages that are larger than this, keeps the first of greatest closeness. If none is, keeps the last."},
		tabular.SeedAttribute,
	},
	Yields: []step.Yield{{Doc: "`complex.NAME` is a table with a row for each simplex:", Fields: complexFields}},
	Costly: true,
	Build:  buildComplex,
}

// A grownComplex is the handle of a complex block.
type grownComplex struct {
	training  *candidateSets
	key       store.Key
	overlap   int
	simplices [][]int32
}

func buildComplex(a *step.Args) (step.Result, error) {
	sets, _ := step.Handle[*candidateSets](a, "sets")
	grown := &grownComplex{training: sets}
	if !a.Ready() {
		return step.Result{Table: keyedTable(a, 1, complexFields, nil), Handle: grown}, nil
	}
	if sets.contexts() == 0 {
		return step.Result{}, a.Fail("sets", "Cannot grow simplices", errors.New("there are no sets to start from; use more text or a shorter window"))
	}
	settings := simplex.Settings{
		Overlap: a.Int("overlap"), Add: a.Int("add"), Cycles: a.Int("cycles"), MinSize: a.Int("min_size"),
		Penalty: a.Float("penalty"), WeightPower: a.Float("weight_power"),
	}
	work := step.Work{Bucket: store.KeyOf(complexVersion, sets.identity(), settings), Unit: "simplices"}
	starts, contexts := make([]int, a.Int("simplices")), uint64(sets.contexts())
	for i := range starts {
		starts[i] = int(a.Stream(i) % contexts)
		work.Keys = append(work.Keys, store.KeyOf(starts[i]))
	}
	index := sync.OnceValues(func() (*simplex.Index, error) {
		all := make([]simplex.Set, 0, contexts)
		err := sets.each(a.Context, func(set simplex.Set) { all = append(all, set) })
		return simplex.NewIndex(all, sets.vocabulary()), err
	})
	work.Compute = func(items []int, put func(int, store.Record) error) error {
		index, err := index()
		if err != nil {
			return err
		}
		var putting sync.Mutex
		return tabular.InParallel(a.Context, a.Session.Threads(), len(items), func() func(int) error {
			grower := index.NewGrower(settings)
			return func(i int) error {
				record, err := step.Pack(grower.Grow(starts[items[i]]), nil)
				if err != nil {
					return err
				}
				putting.Lock()
				defer putting.Unlock()
				return put(items[i], record)
			}
		})
	}
	records, err := a.Fill(work)
	if err != nil {
		return step.Result{}, err
	}
	grown.key, grown.overlap = store.KeyOf(work.Bucket, starts), settings.Overlap
	rows, err := grown.read(a.Context, records)
	return step.Result{Table: keyedTable(a, 1, complexFields, rows), Handle: grown}, err
}

func (g *grownComplex) read(ctx context.Context, records []store.Record) (rows [][]any, _ error) {
	simplices, err := step.UnpackAll[simplex.Simplex](records, nil)
	if err != nil {
		return nil, err
	}
	tokenizer, err := g.training.model.Tokenizer(ctx)
	if err != nil {
		return nil, err
	}
	texts := make([]any, g.training.vocabulary())
	spell := func(id int32) any {
		if texts[id] == nil {
			texts[id] = tokenizer.TokenText(id)
		}
		return texts[id]
	}
	for i, u := range simplices {
		g.simplices = append(g.simplices, u.IDs)
		rows = append(rows, []any{i, len(u.IDs), u.Closeness(), u.Inside, u.Near, table.Map(u.IDs[:min(len(u.IDs), shownWords)], spell), u.IDs})
	}
	return rows, nil
}
