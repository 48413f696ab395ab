package datasets

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"lmx/internal/dataset"
	"lmx/internal/table"
)

// An identifier gives each row of a dataset its id. Copies of a row share the part of it before the first dash.
type identifier struct {
	key []string
	// description names the columns that say the same of all the rows, and so are no part of any row's content.
	description    []string
	contents, keys copyCounter
}

func (d *identifier) id(record dataset.Record, row map[string]any) (string, error) {
	if len(d.key) == 0 && record.ID != "" {
		id := record.ID
		for n := d.keys.add(table.ContentID(id)); n > 1; n = d.keys.add(table.ContentID(id)) {
			id = copyID(id, n) // two tables may be of the same rows
		}
		return id, nil
	}
	content := table.ContentID(without(row, d.description...))
	nth := d.contents.add(content)
	if len(d.key) == 0 {
		return copyID(content, nth), nil
	}
	values := make([]any, len(d.key))
	for i, name := range d.key {
		if values[i] = row[name]; values[i] == nil {
			return "", fmt.Errorf("the key %q has no value", name)
		}
		if text, err := coerce(values[i], table.String.Type()); err == nil {
			values[i] = text // 7 and "7" are one key, as they are once saved in CSV
		}
	}
	key := table.ContentID("key", values)
	if d.keys.add(key) != nth {
		return "", fmt.Errorf("an earlier row with other content has the key %.80s too", table.Text(values))
	}
	return copyID(key, nth), nil
}

func without(row map[string]any, names ...string) map[string]any {
	if len(names) > 0 {
		row = maps.Clone(row)
	}
	for _, name := range names {
		delete(row, name)
	}
	return row
}

// copyID is the id of a row's nth copy.
func copyID(id string, n int) string {
	if n == 1 {
		return id
	}
	return fmt.Sprintf("%s-%d", id, n)
}

var isOwnID = regexp.MustCompile(`^[0-9a-f]{16}([-+]\d+)*$`)

// takeOwnID finds the id of a row that lmx show printed.
func takeOwnID(r *dataset.Record) {
	at := slices.Index(r.Columns, table.IDColumn)
	if at < 0 {
		return
	}
	if id, _ := r.Values[at].(string); isOwnID.MatchString(id) {
		r.ID, r.Columns, r.Values = id, slices.Delete(slices.Clone(r.Columns), at, at+1), slices.Delete(r.Values, at, at+1)
	}
}

// A copyCounter counts how often each id has come. It is all that grows with a streamed dataset, so it keeps
// eight bytes a row, in short lists, where a map would take several times that.
type copyCounter struct {
	seen  map[uint16][]uint64
	extra map[uint64]int
}

// add counts a ContentID, and returns its count.
func (c *copyCounter) add(id string) int {
	if c.seen == nil {
		c.seen, c.extra = map[uint16][]uint64{}, map[uint64]int{}
	}
	hash, _ := strconv.ParseUint(id, 16, 64) // a ContentID is 16 hexadecimal digits
	list := uint16(hash) % (1 << 13)
	at, found := slices.BinarySearch(c.seen[list], hash)
	if !found {
		c.seen[list] = slices.Insert(c.seen[list], at, hash)
		return 1
	}
	c.extra[hash]++
	return c.extra[hash] + 1
}
