package tokenizer

import "math/bits"

// pairTable maps a pair of numbers to another pair, by open addressing. Encoding spends most of its time in these
// look-ups, and each takes one cache line where Go's map takes several.
type pairTable struct {
	entries []pairEntry // a power of two of them, at most half in use
	used    int
	shift   int
}

type pairEntry struct {
	key           uint64 // inverted, so that 0 marks a free entry
	first, second int32
}

func pairKey(a, b int32) uint64 { return uint64(uint32(a))<<32 | uint64(uint32(b)) }

func newPairTable(capacity int) pairTable {
	width := bits.Len(uint(2*capacity + 1))
	return pairTable{entries: make([]pairEntry, 1<<width), shift: 64 - width}
}

// slot finds key's entry, or the free one where it would go.
func (t *pairTable) slot(key uint64) *pairEntry {
	const goldenRatio = 0x9E3779B97F4A7C15
	for i := int((key ^ key>>29) * goldenRatio >> t.shift); ; i = (i + 1) & (len(t.entries) - 1) {
		if e := &t.entries[i]; e.key == key || e.key == 0 {
			return e
		}
	}
}

// find returns nil if the pair is absent. Neither number may be negative.
func (t *pairTable) find(a, b int32) *pairEntry {
	if e := t.slot(^pairKey(a, b)); e.key != 0 {
		return e
	}
	return nil
}

// claim returns the pair's entry, which is valid until the next claim, and whether it is new.
func (t *pairTable) claim(a, b int32) (*pairEntry, bool) {
	if 2*t.used >= len(t.entries) {
		larger := newPairTable(t.used)
		for _, e := range t.entries {
			if e.key != 0 {
				*larger.slot(e.key) = e
			}
		}
		t.entries, t.shift = larger.entries, larger.shift
	}
	e := t.slot(^pairKey(a, b))
	isNew := e.key == 0
	if isNew {
		e.key = ^pairKey(a, b)
		t.used++
	}
	return e, isNew
}
