package kvcache

import (
	"container/list"

	"lmx/kernels"
)

// A Token is a token with all else that sets its keys and values, apart from the tokens before it.
type Token struct {
	ID    int32
	Edits int32 // stands for the edits made to it, in order; 0 for none
	Long  bool  // turned at LongRoPE's long frequencies
}

// A pageKey is a page's tokens themselves, so no two can collide. A prompt's last page ends in −1s.
type pageKey [kernels.PageSize]Token

func keyOf(tokens []Token) (key pageKey) {
	for i := copy(key[:], tokens); i < len(key); i++ {
		key[i].ID = -1
	}
	return key
}

// An entry is a node in the tree of cached prompts.
type entry struct {
	page     int32
	key      pageKey
	step     int // when it was written
	parent   *entry
	children map[pageKey]*entry
	idle     *list.Element
}

// A Match is the cached start of a sequence: whole pages, and then some tokens of one more.
// The caller holds them all.
type Match struct {
	Pages         []int32
	Partial       int32 // to be copied, then released
	PartialTokens int
}

// Match finds as much of tokens as is cached.
//
// Whole pages match as soon as they are published, since a pass stores every key of a layer
// before it reads any. A partial page is copied before the pass, so it must be from an earlier one.
func (p *Pool) Match(tokens []Token) Match {
	var match Match
	at := p.root
	for ; len(tokens) >= kernels.PageSize && at.children[keyOf(tokens)] != nil; tokens = tokens[kernels.PageSize:] {
		at = at.children[keyOf(tokens)]
		match.Pages = append(match.Pages, at.page)
	}
	p.Hold(match.Pages...)

	for key, child := range at.children {
		same := 0
		for same < min(len(tokens), len(key)) && tokens[same] == key[same] {
			same++
		}
		better := same > match.PartialTokens || same == match.PartialTokens && child.page < match.Partial
		if same > 0 && better && child.step < p.step {
			match.Partial, match.PartialTokens = child.page, same
		}
	}
	if match.PartialTokens > 0 {
		p.Hold(match.Partial)
	}
	return match
}

// Publish offers the pages that hold tokens, or will after this step, to later sequences.
func (p *Pool) Publish(tokens []Token, pages []int32) {
	at := p.root
	for i, page := range pages[:PagesFor(len(tokens))] {
		key := keyOf(tokens[i*kernels.PageSize:])
		if at.children[key] == nil && p.entries[page] == nil {
			if at.children == nil {
				at.children = map[pageKey]*entry{}
			}
			p.entries[page] = &entry{page: page, key: key, step: p.step, parent: at}
			at.children[key] = p.entries[page]
		}
		// Going on beneath another sequence's copy would let a page outlive its parent.
		if at = at.children[key]; at == nil || at.page != page {
			return
		}
	}
}

// EndStep says that every published page has now been written.
func (p *Pool) EndStep() { p.step++ }

// forget frees an idle page. It has no children: they were released before it, and so forgotten before it.
func (p *Pool) forget(e *entry) {
	p.idle.Remove(e.idle)
	delete(e.parent.children, e.key)
	p.entries[e.page] = nil
	p.free = append(p.free, e.page)
}
