package nn

import (
	"slices"

	"lmx/kernels"
)

// prefixes finds, in a table of sequences with one query each, the runs of neighbours that begin
// with the same pages, as the samples of one prompt do.
func (b *Batch) prefixes(table, pages []int32) (p kernels.Prefixes) {
	sequences := slices.AppendSeq(HostSlice[[]int32](b.Pass, len(b.Segments))[:0], slices.Chunk(table, kernels.SequenceColumns))
	runs, keys := HostSlice[int32](b.Pass, len(table))[:0], HostSlice[int32](b.Pass, len(sequences))
	for first, end := 0, 0; first+1 < len(sequences); first = end {
		common := commonKeys(sequences[first], sequences[first+1], pages)
		if end = first + 1; common == 0 {
			continue
		}
		for end < len(sequences) && commonKeys(sequences[first], sequences[end], pages) >= common {
			keys[first], keys[end] = common, common
			end++
		}
		runs = append(runs, int32(first), int32(end-first), common, sequences[first][kernels.SequenceFirstPage])
		p.MaxQueries, p.MaxKeys = max(p.MaxQueries, end-first), max(p.MaxKeys, int(common))
	}
	if len(runs) > 0 {
		p.Runs, p.Keys = b.Pass.Ints(runs, kernels.SequenceColumns), b.Pass.Ints(keys, 1)
	}
	return p
}

// commonKeys counts the keys in the whole segments that two sequences begin with alike.
func commonKeys(a, b, pages []int32) (keys int32) {
	segment := func(sequence []int32) []int32 {
		return pages[sequence[kernels.SequenceFirstPage]+keys/kernels.PageSize:][:kernels.SegmentKeys/kernels.PageSize]
	}
	for keys+kernels.SegmentKeys <= min(a[kernels.SequenceKeys], b[kernels.SequenceKeys]) && slices.Equal(segment(a), segment(b)) {
		keys += kernels.SegmentKeys
	}
	return keys
}
