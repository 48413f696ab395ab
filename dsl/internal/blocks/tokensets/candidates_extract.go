package tokensets

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"lmx/dsl/internal/step"
	"lmx/internal/progress"
	"lmx/internal/simplex"
	"lmx/internal/store"
	"lmx/runtime"
)

const (
	candidatesVersion = "candidates 1"
	// segmentContexts is about how many contexts are in memory at once, and in one bucket.
	segmentContexts = 8192
)

// An extraction is a candidates block at work.
type extraction struct {
	*step.Args
	model  *step.Model
	corpus *corpus

	tokenizer *runtime.Tokenizer
	start     []int32 // the special tokens that open a text
}

func (e *extraction) check() (err error) {
	if e.tokenizer, err = e.model.Tokenizer(e.Context); err != nil {
		return e.Fail("model", "Cannot tokenize", err)
	}
	e.start, _ = splitSpecial(e.tokenizer.Encode("a"))
	info, length := e.model.Info(), len(e.start)+e.Int("overlap")+e.Int("window")
	if e.model.CheckCapture(runtime.Capture{Site: runtime.Residual, Position: runtime.Prompt, Encoder: true}) == nil {
		e.Errorf("model", "Wrong kind of model", "%s has an encoder. Reading a corpus takes a decoder-only model.", e.model.Source)
	} else if length > info.Context {
		e.Errorf("window", "Window too long", "With its overlap and any start token it has %d tokens, but the context of %s is %d.", length, e.model.Source, info.Context)
	}
	if e.Int("top_k") > info.Vocabulary {
		e.Errorf("top_k", "Invalid value", "The vocabulary of %s has only %d tokens.", e.model.Source, info.Vocabulary)
	}
	return nil
}

// splitSpecial returns the special tokens that the tokenizer put first, and the tokens of the text.
func splitSpecial(in runtime.Input) (start, text []int32) {
	first, end := 0, len(in.IDs)
	for first < end && in.Offsets[first][1] == 0 {
		first++
	}
	for first < end && in.Offsets[end-1][1] == 0 {
		end--
	}
	return in.IDs[:first], in.IDs[first:end]
}

// eachWindow calls use with the text's tokens in each window, its overlap included.
func (e *extraction) eachWindow(use func(tokens []int32) error) error {
	overlap, window, left := e.Int("overlap"), e.Int("window"), math.MaxInt
	if e.Has("limit") {
		left = e.Int("limit")
	}
	var pending []int32
	for text, err := range e.corpus.texts() {
		if err = errors.Join(err, e.Context.Err()); err != nil {
			return e.Fail("corpus", "Cannot read the corpus", err)
		}
		_, ids := splitSpecial(e.tokenizer.Encode(text))
		for pending = append(pending, ids...); len(pending)-overlap >= min(window, left); {
			size := min(window, left)
			if err := use(slices.Clone(pending[:overlap+size])); err != nil || size == left {
				return err
			}
			pending, left = pending[size:], left-size
		}
	}
	if len(pending) > overlap {
		return use(pending)
	}
	return nil
}

// run reads the corpus twice: to count its contexts and find any fault, and then for the model.
func (e *extraction) run() (*candidateSets, error) {
	overlap, total := e.Int("overlap"), 0
	if err := e.eachWindow(func(tokens []int32) error { total += len(tokens) - overlap; return nil }); err != nil {
		return nil, err
	}
	if total == 0 {
		return nil, e.Fail("corpus", "Empty corpus", fmt.Errorf("%s has no token after the overlap of %d, so there is no context", e.corpus.source.Name, overlap))
	}
	identity, err := e.model.Identity(e.Context)
	if err != nil {
		return nil, err
	}
	sets := &candidateSets{model: e.model}
	if sets.cache, err = e.Session.Store(); err != nil {
		return nil, err
	}
	settings := store.KeyOf(candidatesVersion, identity, overlap, e.Int("top_k"), e.Float("top_p"), e.Bool("renormalize"))
	task := e.Session.StartTask(e.Address, int64(total), "contexts")
	defer task.Done()

	var segment [][]int32
	var first store.Key
	err = e.eachWindow(func(tokens []int32) error {
		key := store.KeyOf(tokens)
		if segment = append(segment, tokens); len(segment) == 1 {
			first = key
		}
		w := storedWindow{number: len(sets.windows), contexts: len(tokens) - overlap, bucket: store.KeyOf(settings, first), key: key}
		sets.windows = append(sets.windows, w)
		if total -= w.contexts; total > 0 && len(segment)*e.Int("window") < segmentContexts {
			return nil
		}
		defer func() { segment = nil }()
		return sets.cache.Visit(w.bucket, func(b *store.Bucket) error { return e.fill(b, segment, task) })
	})
	return sets, err
}

// fill stores the sets of the windows that a bucket lacks.
func (e *extraction) fill(bucket *store.Bucket, windows [][]int32, task *progress.Task) error {
	overlap := e.Int("overlap")
	var requests []runtime.ScoreRequest
	var keys []store.Key
	for _, tokens := range windows {
		key := store.KeyOf(tokens)
		if _, cached := bucket.Get(key); cached {
			task.Reuse(int64(len(tokens) - overlap))
			continue
		}
		prompt := runtime.Input{IDs: slices.Concat(e.start, tokens[:overlap])}
		requests, keys = append(requests, runtime.ScoreRequest{Prompt: prompt, ContinuationIDs: tokens[overlap:], Top: e.Int("top_k")}), append(keys, key)
	}
	if requests == nil {
		return nil
	}
	weights, err := e.model.Weights(e.Context)
	if err != nil {
		return err
	}
	p, renormalize := e.Float("top_p"), e.Bool("renormalize")
	return weights.Score(e.Context, requests, func(i int, score runtime.Score) error {
		sets := make([]simplex.Set, len(score.Top))
		for at, top := range score.Top {
			sets[at] = likelySet(top, p, renormalize)
		}
		record, err := step.Pack(score.IDs, nil)
		if err != nil {
			return err
		}
		task.Add(int64(len(sets)))
		return bucket.Put(keys[i], append(record, simplex.Pack(sets)))
	})
}

func likelySet(top []runtime.Candidate, p float64, renormalize bool) simplex.Set {
	var probabilities [simplex.MaxSetSize]float64
	total := 0.0
	for i, c := range top {
		probabilities[i] = math.Exp(float64(c.LogProb))
		total += probabilities[i]
	}
	size := len(top)
	if !renormalize {
		total = 1
	}
	if p < 1 { // a rounded sum could reach 1 early
		size = simplex.Nucleus(probabilities[:size], p*total)
	}
	set := make(simplex.Set, size)
	for i := range set {
		set[i] = top[i].ID
	}
	slices.Sort(set)
	return set
}
