package probe

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestSplitIsGroupedBalancedAndNested(t *testing.T) {
	var groups []string // 23 groups of 2 rows
	for row := range 46 {
		groups = append(groups, strconv.Itoa(row%23))
	}
	split, err := NewSplit(groups, 5, 4, 7)
	if err != nil {
		t.Fatal(err)
	}
	for _, assignment := range append([][]int{split.Outer}, split.Inner...) {
		if !slices.Equal(assignment[:23], assignment[23:]) {
			t.Errorf("a group is divided: %v", assignment)
		}
	}
	for fold := range 5 {
		train, test := Partition(split.Outer, fold)
		if len(test) != 8 && len(test) != 10 || len(train)+len(test) != 46 {
			t.Errorf("fold %d trains on %d rows and tests %d", fold, len(train), len(test))
		}
		for inner := range 4 {
			fit, validate := Partition(split.Inner[fold], inner)
			if len(validate) < 8 || !slices.Equal(slices.Sorted(slices.Values(append(fit, validate...))), train) {
				t.Errorf("inner fold %d of fold %d does not divide its training rows evenly", inner, fold)
			}
		}
	}

	reseeded, _ := NewSplit(groups, 5, 4, 8)
	if slices.Equal(reseeded.Outer, split.Outer) {
		t.Error("the seed changes nothing")
	}
	slices.Reverse(groups)
	reversed, _ := NewSplit(groups, 5, 0, 7)
	if slices.Reverse(reversed.Outer); !slices.Equal(reversed.Outer, split.Outer) || reversed.Inner != nil {
		t.Error("the folds depend on the order of the rows, or on the inner folds")
	}
}

func TestSplitRefusesTooFewGroups(t *testing.T) {
	for want, folds := range map[string][2]int{
		"at least 1 fold": {0, 0}, "at least 2 inner folds": {2, 1}, "3 groups of rows cannot fill 4 folds": {4, 0},
		"2 groups of rows outside fold 0 cannot fill 3 inner folds": {3, 3},
	} {
		if _, err := NewSplit([]string{"a", "b", "c", "a"}, folds[0], folds[1], 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
