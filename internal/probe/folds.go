package probe

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
)

// A Split assigns rows to the folds of a nested cross-validation.
type Split struct {
	// Outer[row] is the fold that tests the row. A split of one fold tests none, and has 1 for every row.
	Outer []int
	// Inner[fold][row] is the inner fold that validates the row while the outer fold is held out, and -1
	// for the rows of that outer fold. It is nil if there are no inner folds.
	Inner [][]int
}

// NewSplit divides rows into outer folds, and each outer fold's training rows into inner folds (0 for none).
// groups has a key for each row, and rows with the same key stay together. Folds differ in size by at most
// one group. The result depends on the seed and the set of keys, not on the order of the rows.
func NewSplit(groups []string, outer, inner int, seed uint64) (*Split, error) {
	if inner < 0 || inner == 1 {
		return nil, fmt.Errorf("a split needs at least 2 inner folds, or 0 for none, not %d", inner)
	}
	return newSplit(groups, outer, inner, seed, func(place, _ int) int { return place % inner })
}

// NewHoldout is NewSplit with a single validation set: inner fold 0 has the given share of each outer
// fold's training groups, rounded but neither none nor all, and inner fold 1 has the rest.
func NewHoldout(groups []string, outer int, share float64, seed uint64) (*Split, error) {
	return newSplit(groups, outer, 2, seed, func(place, total int) int {
		if place < min(max(int(math.Round(share*float64(total))), 1), total-1) {
			return 0
		}
		return 1
	})
}

func newSplit(groups []string, outer, inner int, seed uint64, innerFoldAt func(place, total int) int) (*Split, error) {
	if outer < 1 {
		return nil, fmt.Errorf("a split needs at least 1 fold, not %d", outer)
	}
	keys := slices.Compact(slices.Sorted(slices.Values(groups)))
	if len(keys) < outer {
		return nil, fmt.Errorf("%d groups of rows cannot fill %d folds: use more rows or fewer folds", len(keys), outer)
	}
	outerFold := assignFolds(keys, fmt.Sprintf("%d/outer/", seed), func(place, _ int) int {
		if outer == 1 {
			return 1
		}
		return place % outer
	})
	split := &Split{Outer: foldsOfRows(groups, outerFold)}
	if inner == 0 {
		return split, nil
	}
	for fold := range outer {
		training := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return outerFold[key] == fold })
		if len(training) < inner {
			return nil, fmt.Errorf("the %d groups of rows outside fold %d cannot fill %d inner folds: use more rows or fewer folds",
				len(training), fold, inner)
		}
		innerFold := assignFolds(training, fmt.Sprintf("%d/inner %d/", seed, fold), innerFoldAt)
		split.Inner = append(split.Inner, foldsOfRows(groups, innerFold))
	}
	return split, nil
}

// Select returns the split of some of the rows.
func (s *Split) Select(rows []int) *Split {
	pick := func(assignment []int) []int {
		picked := make([]int, len(rows))
		for i, row := range rows {
			picked[i] = assignment[row]
		}
		return picked
	}
	selected := &Split{Outer: pick(s.Outer)}
	for _, assignment := range s.Inner {
		selected.Inner = append(selected.Inner, pick(assignment))
	}
	return selected
}

// Partition returns the rows outside and inside one fold of an assignment, which is [Split.Outer] or an
// element of [Split.Inner]. Rows assigned to -1 are in neither.
func Partition(assignment []int, fold int) (train, test []int) {
	train = make([]int, 0, len(assignment))
	for row, assigned := range assignment {
		switch {
		case assigned == fold:
			test = append(test, row)
		case assigned >= 0:
			train = append(train, row)
		}
	}
	return train, test
}

// assignFolds shuffles keys by their salted hashes, and gives each the fold of its place.
func assignFolds(keys []string, salt string, foldAt func(place, total int) int) map[string]int {
	type card struct {
		key  string
		hash [sha256.Size]byte
	}
	deck := make([]card, len(keys))
	for i, key := range keys {
		deck[i] = card{key, sha256.Sum256([]byte(salt + key))}
	}
	slices.SortFunc(deck, func(a, b card) int { return bytes.Compare(a.hash[:], b.hash[:]) })
	foldOf := make(map[string]int, len(keys))
	for i, c := range deck {
		foldOf[c.key] = foldAt(i, len(keys))
	}
	return foldOf
}

func foldsOfRows(groups []string, foldOf map[string]int) []int {
	folds := make([]int, len(groups))
	for row, key := range groups {
		fold, assigned := foldOf[key]
		if !assigned {
			fold = -1
		}
		folds[row] = fold
	}
	return folds
}
