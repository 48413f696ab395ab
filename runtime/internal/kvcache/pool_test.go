package kvcache

import (
	"math/rand/v2"
	"slices"
	"testing"

	"lmx/kernels"
)

// The test plays the device: it writes each token into its page, and expects to find matched tokens there.
func TestMatchedPagesHoldTheTokensAskedFor(t *testing.T) {
	const limit = 24
	random, pool := rand.New(rand.NewPCG(1, 1)), NewPool(limit, 6)
	var contents [limit][kernels.PageSize]Token
	var running [][]int32
	reused := 0
	for range 5000 {
		tokens := make([]Token, 1+random.IntN(60))
		for i := range tokens {
			tokens[i] = Token{ID: int32(random.IntN(80) / 79), Edits: int32(random.IntN(80) / 79)}
		}
		match := pool.Match(tokens[:len(tokens)-1])
		pages, cached := match.Pages, len(match.Pages)*kernels.PageSize+match.PartialTokens
		if match.PartialTokens > 0 {
			pages = append(pages, pool.Take())
			contents[pages[len(pages)-1]] = contents[match.Partial]
			pool.Release(match.Partial)
		}
		pages = pool.Extend(pages, len(tokens))
		for i, token := range tokens {
			slot := &contents[pages[i/kernels.PageSize]][i%kernels.PageSize]
			if i < cached && *slot != token {
				t.Fatalf("token %d of %d matched, but its page holds another", i, cached)
			}
			*slot = token
		}
		reused += cached
		pool.Publish(tokens, pages)
		pool.EndStep()

		if running = append(running, pages); len(running) == 5 {
			ending := random.IntN(len(running))
			pool.Release(running[ending]...)
			running = slices.Delete(running, ending, ending+1)
		}
	}
	if reused < 5000*10 {
		t.Errorf("only %d tokens were reused", reused)
	}
}

func TestMemoryStaysFlatOverManyPrompts(t *testing.T) {
	pool := NewPool(1<<20, 10)
	for prompt := range int32(10000) {
		tokens := slices.Repeat([]Token{{ID: prompt}}, 40)
		pages := pool.Extend(nil, len(tokens))
		pool.Publish(tokens, pages)
		pool.Release(pages...)
	}
	if pool.Extent() > 10+3 {
		t.Errorf("the cache grew to %d pages", pool.Extent())
	}
}
