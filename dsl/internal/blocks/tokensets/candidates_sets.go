package tokensets

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/simplex"
	"lmx/internal/store"
	"lmx/internal/table"
)

var (
	setsAttribute = step.Attribute{Name: "sets", Type: lang.Handle[*candidateSets]("candidates"), Required: true, Doc: "`candidates.NAME`, or its `.train` or `.test`."}

	savedSetFields = []table.Field{
		tabular.Field("window", table.Int, "The window's number, from 0."),
		tabular.Field("test", table.Bool, "Whether it is held out."),
		tabular.Field("token", table.Int, "The id of the token that the text has in this place."),
		tabular.Field("ids", table.TokenIDs, "The set, in ascending order."),
	}
)

// candidateSets says where in the cache some windows' sets are.
type candidateSets struct {
	model   *step.Model
	cache   *store.Store
	windows []storedWindow
}

type storedWindow struct {
	number, contexts int
	bucket, key      store.Key
}

func (c *candidateSets) contexts() (total int) {
	for _, w := range c.windows {
		total += w.contexts
	}
	return total
}

func (c *candidateSets) vocabulary() int { return c.model.Info().Vocabulary }

// identity covers the sets' content and order.
func (c *candidateSets) identity() (key store.Key) {
	for _, w := range c.windows {
		key = store.KeyOf(key, w.bucket, w.key)
	}
	return key
}

// holdOut does not move a window to the other part when more follow it.
func (c *candidateSets) holdOut(share float64) (train, test *candidateSets) {
	train, test = &candidateSets{model: c.model, cache: c.cache}, &candidateSets{model: c.model, cache: c.cache}
	for i, w := range c.windows {
		if int(float64(i+1)*share) > int(float64(i)*share) {
			test.windows = append(test.windows, w)
		} else {
			train.windows = append(train.windows, w)
		}
	}
	return train, test
}

// eachRecord visits the windows in order, with one bucket open at a time.
func (c *candidateSets) eachRecord(ctx context.Context, use func(storedWindow, store.Record, []simplex.Set) error) error {
	for rest := c.windows; len(rest) > 0; {
		key := rest[0].bucket
		err := c.cache.Visit(key, func(bucket *store.Bucket) error {
			for ; len(rest) > 0 && rest[0].bucket == key; rest = rest[1:] {
				record, _ := bucket.Get(rest[0].key)
				if len(record) != 2 {
					return errors.New("candidate sets left the cache during the run; run it again")
				}
				sets, err := simplex.Unpack(record[1])
				if err == nil {
					err = errors.Join(use(rest[0], record, sets), ctx.Err())
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *candidateSets) each(ctx context.Context, use func(simplex.Set)) error {
	return c.eachRecord(ctx, func(_ storedWindow, _ store.Record, sets []simplex.Set) error {
		for _, set := range sets {
			use(set)
		}
		return nil
	})
}

// saver writes a row for each context, whose id is its number.
func (c *candidateSets) saver(ctx context.Context, test *candidateSets) func(io.Writer) error {
	return func(w io.Writer) error {
		writer, context := table.NewParquetWriter(w, table.FromRecords(nil, savedSetFields, nil).RowType()), 0
		err := c.eachRecord(ctx, func(window storedWindow, record store.Record, sets []simplex.Set) error {
			tokens, err := step.Unpack[[]int64](record, nil)
			if err != nil {
				return err
			}
			_, held := slices.BinarySearchFunc(test.windows, window.number, func(w storedWindow, n int) int { return w.number - n })
			ids, rows := make([]string, len(sets)), make([]map[string]any, len(sets))
			for i, set := range sets {
				ids[i], rows[i] = strconv.Itoa(context+i), map[string]any{"window": int64(window.number), "test": held, "token": (*tokens)[i], "ids": set}
			}
			context += len(sets)
			return writer.Write(table.FromRecords(ids, savedSetFields, rows))
		})
		return errors.Join(err, writer.Close())
	}
}

// remembered returns what compute makes of some sets, through the store.
func remembered[T any](a *step.Args, sets *candidateSets, settings []any, compute func() (T, error)) (*T, error) {
	record, err := sets.cache.Memo(store.KeyOf(settings, sets.identity()), func() (store.Record, error) {
		if a.Session.Rehearsing() {
			return nil, &step.Uncached{}
		}
		result, err := compute()
		if err != nil {
			return nil, err
		}
		return step.Pack(result, nil)
	})
	if err != nil {
		return nil, err
	}
	return step.Unpack[T](record, nil)
}

// keyedTable gives rows ids that come from their first fields. Before the run it is an outline.
func keyedTable(a *step.Args, keys int, fields []table.Field, rows [][]any) *table.Table {
	ids, records := make([]string, len(rows)), make([]map[string]any, len(rows))
	for i, row := range rows {
		ids[i], records[i] = table.ContentID(row[:keys]...), map[string]any{}
		for k, f := range fields {
			if records[i][f.Name] = row[k]; f.Type.Kind == table.Int {
				records[i][f.Name] = int64(row[k].(int))
			}
		}
	}
	t := table.FromRecords(ids, fields, records)
	t.Pending = !a.Ready()
	return t
}

// checkedStops returns an attribute's counts in ascending order. Those beyond the total, or none, mean the total.
func checkedStops(a *step.Args, name string, total int) []int {
	stops := a.Ints(name)
	if a.Known(name) && slices.ContainsFunc(stops, func(n int) bool { return n < 1 }) {
		a.Errorf(name, "Invalid value", "%q must list numbers that are at least 1.", name)
	}
	if len(stops) == 0 {
		return []int{total}
	}
	for i := range stops {
		stops[i] = min(stops[i], total)
	}
	slices.Sort(stops)
	return slices.Compact(stops)
}
