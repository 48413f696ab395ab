package train

import (
	"math/rand/v2"
	"slices"
)

// shuffled returns an epoch's order of the examples. Those of one group, other than 0, are neighbours.
func (j *Job) shuffled(epoch int) []int {
	var runs [][]int
	runOf := map[int]int{}
	for i := range j.Train {
		run := len(runs)
		if j.Groups != nil && j.Groups[i] != 0 {
			if earlier, seen := runOf[j.Groups[i]]; seen {
				run = earlier
			}
			runOf[j.Groups[i]] = run
		}
		if run == len(runs) {
			runs = append(runs, nil)
		}
		runs[run] = append(runs[run], i)
	}
	shuffled := make([][]int, len(runs))
	for place, run := range rand.New(rand.NewPCG(stream(j.Seed, "order"), uint64(epoch))).Perm(len(runs)) {
		shuffled[place] = runs[run]
	}
	return slices.Concat(shuffled...)
}
