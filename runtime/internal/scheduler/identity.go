package scheduler

import (
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
)

// mostChains bounds the memory that naming edits takes over a long run.
const mostChains = 1 << 18

// chains numbers lists of edits, so that two tokens were edited alike just if their numbers are equal.
type chains map[link]int32

// A link is a list of edits: a shorter list, and one more.
type link struct {
	before int32
	edit   hooks.Digest
}

func (c chains) extend(before int32, edit hooks.Digest) int32 {
	key := link{before, edit}
	if c[key] == 0 {
		c[key] = int32(len(c) + 1)
	}
	return c[key]
}

// begin starts a call. Cached pages are known by the chains' numbers, so the two are forgotten together.
func (r *Runner) begin() {
	if len(r.chains) > mostChains {
		clear(r.chains)
		r.pool.Reset()
	}
}

func digests(edits []hooks.Edit) []hooks.Digest {
	list := make([]hooks.Digest, len(edits))
	for i := range edits {
		list[i] = edits[i].Digest()
	}
	return list
}

// identify pairs each of a stack's tokens with the edits that reach it.
func (r *Runner) identify(ids []int32, edits []hooks.Edit, digests []hooks.Digest, encoder, long bool) []kvcache.Token {
	tokens := make([]kvcache.Token, len(ids))
	chain, until := int32(0), 0
	for position, id := range ids {
		if position == until { // an edit starts or ends here
			chain, until = 0, len(ids)
			for i := range edits {
				switch e := &edits[i]; {
				case e.Encoder != encoder || e.End <= position:
				case e.First > position:
					until = min(until, e.First)
				default:
					chain, until = r.chains.extend(chain, digests[i]), min(until, e.End)
				}
			}
		}
		tokens[position] = kvcache.Token{ID: id, Edits: chain, Long: long}
	}
	return tokens
}
