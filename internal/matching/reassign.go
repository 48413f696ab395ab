package matching

import (
	"math/bits"
	"math/rand/v2"
	"slices"
)

// A Row has a group and a value, each numbered from 0.
type Row struct {
	Group, Value int
	// Avoid lists further values that no row of the group may get.
	Avoid []int
}

// Reassign gives each row a value that its group neither has nor avoids, and no group the same value twice.
// As many rows as possible are served by a permutation of the values. Each of the rest then takes an allowed
// value among those that have been overused least, or -1 if there is none.
func Reassign(rows []Row, seed uint64) []int {
	d := newAssignment(rows, seed)
	unserved := d.assignAtRandom()
	unserved = slices.DeleteFunc(unserved, d.augment)
	for _, row := range unserved {
		best := -1
		for _, value := range d.order {
			if d.allowed(row, value) && (best < 0 || d.stock[value] > d.stock[best]) {
				best = value
			}
		}
		if best >= 0 {
			d.give(row, best)
		}
	}
	return d.given
}

type pair struct{ group, value int }

type assignment struct {
	rows    []Row
	given   []int
	stock   []int   // copies of each value not yet given
	holders [][]int // the rows that were given each value
	barred  map[pair]bool
	order   []int // the values, shuffled
	// stuck marks the values from which no chain of exchanges leads to a spare one.
	stuck  []bool
	random *rand.PCG
}

func newAssignment(rows []Row, seed uint64) *assignment {
	d := &assignment{rows: rows, given: slices.Repeat([]int{-1}, len(rows)), barred: map[pair]bool{}, random: rand.NewPCG(seed, 0)}
	for _, row := range rows {
		for len(d.stock) <= row.Value {
			d.stock = append(d.stock, 0)
		}
		d.stock[row.Value]++
		d.barred[pair{row.Group, row.Value}] = true
		for _, value := range row.Avoid {
			d.barred[pair{row.Group, value}] = true
		}
	}
	d.holders, d.stuck, d.order = make([][]int, len(d.stock)), make([]bool, len(d.stock)), d.permutation(len(d.stock))
	return d
}

func (d *assignment) permutation(n int) []int {
	order := make([]int, n)
	for i := range order {
		j, _ := bits.Mul64(d.random.Uint64(), uint64(i+1))
		order[i] = order[j]
		order[j] = i
	}
	return order
}

func (d *assignment) allowed(row, value int) bool { return !d.barred[pair{d.rows[row].Group, value}] }

func (d *assignment) give(row, value int) {
	group := d.rows[row].Group
	if old := d.given[row]; old >= 0 {
		d.holders[old] = slices.DeleteFunc(d.holders[old], func(holder int) bool { return holder == row })
		d.stock[old]++
		delete(d.barred, pair{group, old})
	}
	d.given[row], d.holders[value], d.barred[pair{group, value}] = value, append(d.holders[value], row), true
	d.stock[value]--
}

// assignAtRandom shuffles the values left over the rows left, until that stops helping.
func (d *assignment) assignAtRandom() (unserved []int) {
	var spare []int
	for row, r := range d.rows {
		unserved, spare = append(unserved, row), append(spare, r.Value)
	}
	for {
		var rows, values []int
		for i, j := range d.permutation(len(unserved)) {
			if row, value := unserved[i], spare[j]; d.allowed(row, value) {
				d.give(row, value)
			} else {
				rows, values = append(rows, row), append(values, value)
			}
		}
		if len(rows) == len(unserved) {
			return rows
		}
		unserved, spare = rows, values
	}
}

// augment serves a row by the shortest chain of exchanges that ends at a spare value, if there is one.
func (d *assignment) augment(start int) bool {
	wantedBy := map[int]int{}
	reached := map[int]bool{d.rows[start].Group: true}
	for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
		for _, value := range d.order {
			if _, seen := wantedBy[value]; seen || d.stuck[value] || !d.allowed(queue[0], value) {
				continue
			}
			wantedBy[value] = queue[0]
			if d.stock[value] > 0 {
				for value >= 0 {
					row := wantedBy[value]
					freed := d.given[row]
					d.give(row, value)
					value = freed
				}
				return true
			}
			for _, holder := range d.holders[value] {
				if group := d.rows[holder].Group; !reached[group] {
					reached[group], queue = true, append(queue, holder)
				}
			}
		}
	}
	for value := range wantedBy {
		d.stuck[value] = true
	}
	return false
}
