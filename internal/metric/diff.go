package metric

import (
	"fmt"
	"strings"
)

// A Change is what became of a word between two texts.
type Change string

// The changes.
const (
	Kept    Change = "kept"
	Added   Change = "added"
	Removed Change = "removed"
)

// A ChangedWord is a word of either of two texts.
type ChangedWord struct {
	Text   string
	Change Change
}

// maxDiffWords bounds the table of DiffWords, which has an entry for each pair of words.
const maxDiffWords = 10_000

// DiffWords lists the words, between white space, of two texts in reading order. It keeps as many as can be kept.
func DiffWords(before, after string) (diff []ChangedWord, err error) {
	a, b := strings.Fields(before), strings.Fields(after)
	if most := max(len(a), len(b)); most > maxDiffWords {
		return nil, fmt.Errorf("a text has %d words, and the limit is %d; compare it in parts", most, maxDiffWords)
	}
	common := make([][]uint16, len(a)+1) // how many words a[i:] and b[j:] can keep
	for i := len(a); i >= 0; i-- {
		common[i] = make([]uint16, len(b)+1)
		for j := len(b) - 1; j >= 0 && i < len(a); j-- {
			common[i][j] = max(common[i+1][j], common[i][j+1])
			if a[i] == b[j] {
				common[i][j] = common[i+1][j+1] + 1
			}
		}
	}
	for i, j := 0, 0; i < len(a) || j < len(b); {
		switch {
		case i < len(a) && j < len(b) && a[i] == b[j]:
			diff, i, j = append(diff, ChangedWord{a[i], Kept}), i+1, j+1
		case i < len(a) && common[i+1][j] == common[i][j]:
			diff, i = append(diff, ChangedWord{a[i], Removed}), i+1
		default:
			diff, j = append(diff, ChangedWord{b[j], Added}), j+1
		}
	}
	return diff, nil
}
