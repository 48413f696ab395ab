package runtime_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lmx/runtime"
)

// beside loads another model on a rig's device.
func (r rig) beside(folder string) rig {
	r.checkpoint = must(runtime.OpenCheckpoint(r.t.Context(), folder, runtime.CheckpointOptions{}))(r.t)
	r.Model = must(r.checkpoint.Load(r.t.Context(), r.device))(r.t)
	r.t.Cleanup(func() { check(r.t, r.Close()) })
	return r
}

// withLetters copies a fixture, and gives it a tokenizer of 67 tokens in which some start a word.
func withLetters(t *testing.T, name string) string {
	vocabulary := []string{`"<s>": 0`, `"<pad>": 1`, `"</s>": 2`, `"<unk>": 3`}
	for i, c := range "abcdefghijklmnopqrstuvwxyz0123" {
		vocabulary = append(vocabulary, fmt.Sprintf(`"%c": %d, "##%c": %d`, c, 4+2*i, c, 5+2*i))
	}
	folder := variant(t, name, "config.json", nil)
	check(t, os.WriteFile(filepath.Join(folder, "tokenizer.json"), []byte(`{
		"added_tokens": [{"id": 0, "content": "<s>", "special": true}, {"id": 2, "content": "</s>", "special": true}],
		"pre_tokenizer": {"type": "WhitespaceSplit"}, "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": false},
		"post_processor": {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]},
		"model": {"type": "WordPiece", "unk_token": "<unk>", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
			"vocab": {`+strings.Join(vocabulary, ", ")+`}}}`), 0o644))
	return folder
}

// plainStep scores every one of the likeliest next tokens from whole passes, one at a time.
func plainStep(lm, critic rig, r runtime.GenerateRequest, answer []int32) (tokens []int32, scores []float32) {
	request := runtime.ForwardRequest{Input: runtime.Input{IDs: slices.Concat(r.Prompt.IDs, answer)}}
	before := r.Prompt.IDs
	if lm.Info().EncoderLayers > 0 {
		request, before = runtime.ForwardRequest{Input: r.Prompt, DecoderIDs: append([]int32{2}, answer...)}, nil
	}
	out := must(lm.Forward(lm.t.Context(), request))(lm.t)
	logProbs := logSoftmax(out.Logits[len(out.Logits)-out.Shape[1]:], 1)
	for id := range logProbs {
		tokens = append(tokens, int32(id))
	}
	slices.SortStableFunc(tokens, func(a, b int32) int { return cmp.Compare(logProbs[b], logProbs[a]) })
	text := func(id int32) string {
		whole := lm.tokenizer().Decode(slices.Concat(before, answer, []int32{id}))
		return strings.TrimSpace(strings.TrimPrefix(whole, lm.tokenizer().Decode(before)))
	}
	g, weight := r.Guide, r.Guide.Weight
	if g.WarmupWords > 0 {
		weight *= min(1, max(0, float64(len(strings.Fields(text(tokens[0])))-1)/float64(g.WarmupWords)))
	}
	for _, id := range tokens[:g.TopK] {
		input := critic.tokenizer().EncodePair(g.Text, text(id))
		if g.Text == "" {
			input = critic.tokenizer().Encode(text(id))
		}
		logits := must(critic.Forward(lm.t.Context(), runtime.ForwardRequest{Input: input}))(lm.t).Logits
		verdict := logSoftmax(logits, 1)[slices.Index(critic.Info().Labels, g.Label)]
		if g.LogOdds {
			verdict -= math.Log(1 - math.Exp(verdict))
		}
		scores = append(scores, float32(logProbs[id]+weight*verdict))
	}
	return tokens[:g.TopK], scores
}

func guidedRequests(lm, critic rig) (requests []runtime.GenerateRequest) {
	for i, guide := range []runtime.Guide{
		{Weight: 4, TopK: 5, Text: "a cat"}, {Weight: 9, TopK: 5, Text: "a dog", WarmupWords: 3}, {Weight: 6, TopK: 3},
		{Weight: -5, TopK: 4, Text: "x"}, {Weight: 3, TopK: 5, Text: "y z", LogOdds: true},
	} {
		guide.Classifier, guide.Label = critic.Model, critic.Info().Labels[i%3]
		requests = append(requests, runtime.GenerateRequest{Prompt: lm.tokenizer().Encode(strings.Repeat("ab c", i+1)), MaxTokens: 9, Guide: &guide})
	}
	return requests
}

func TestGuidedAnswersFollowThePlainRule(t *testing.T) {
	for _, name := range []string{"gpt2-pickle", "bart"} {
		lm := open(t, withLetters(t, name), runtime.DeviceOptions{})
		critic := lm.beside(fixtures + "deberta-v3")
		requests, overruled := guidedRequests(lm, critic), 0
		for i, samples := range lm.generate(requests...) {
			var want []int32
			for len(want) < requests[i].MaxTokens {
				tokens, scores := plainStep(lm, critic, requests[i], want)
				best := slices.Index(scores, slices.Max(scores))
				if overruled += min(best, 1); tokens[best] == 2 {
					break
				}
				want = append(want, tokens[best])
			}
			if !slices.Equal(samples[0].IDs, want) {
				t.Errorf("%s, request %d: got %v, want %v", name, i, samples[0].IDs, want)
			}
		}
		if overruled < 5 {
			t.Errorf("%s: the guides changed only %d tokens", name, overruled)
		}
	}
}

func TestGuidedSamplesAreDrawnFromTheScores(t *testing.T) {
	lm := open(t, withLetters(t, "gpt2-pickle"), runtime.DeviceOptions{})
	critic := lm.beside(fixtures + "deberta-v3")
	r := guidedRequests(lm, critic)[0]
	r.Temperature, r.Seeds, r.MaxTokens, r.IgnoreEOS = 2, seeds(4000), 1, true
	tokens, scores := plainStep(lm, critic, r, nil)
	want, shares := logSoftmax(scores, 2), make([]float64, len(tokens))
	for _, sample := range lm.generate(r)[0] {
		i := slices.Index(tokens, sample.IDs[0])
		if i < 0 || math.Abs(float64(sample.SamplingLogProbs[0])-want[i]) > 1e-4 {
			t.Fatalf("drew %+v from %v, with log-probabilities %v", sample, tokens, want)
		}
		shares[i] += 1.0 / 4000
	}
	for i, share := range shares {
		if math.Abs(share-math.Exp(want[i])) > 0.03 {
			t.Errorf("token %d has the share %v, want %v", tokens[i], share, math.Exp(want[i]))
		}
	}
}

func TestGuidedAnswersDoNotDependOnTheBatch(t *testing.T) {
	run := func(options runtime.DeviceOptions, alone bool) (answers [][]runtime.Generation) {
		lm := open(t, fixtures+"llama", options)
		requests := append(guidedRequests(lm, lm.beside(fixtures+"bart-classifier")), runtime.GenerateRequest{Prompt: lm.tokenizer().Encode("a"), MaxTokens: 5})
		requests[1].Temperature, requests[1].Seeds = 1, seeds(3)
		if !alone {
			return lm.generate(requests...)
		}
		for _, r := range requests {
			answers = append(answers, lm.generate(r)...)
		}
		return answers
	}
	want := run(runtime.DeviceOptions{}, true)
	for _, options := range []runtime.DeviceOptions{{}, {BatchTokens: 3, Threads: 1}} {
		if got := run(options, false); !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: got %v, want %v", options, got, want)
		}
	}
}

func TestAGuideRunsOnTheSimulatedGPU(t *testing.T) {
	var answers [][]int32
	for _, options := range []runtime.DeviceOptions{{}, {Name: "sim", DType: "f32"}} {
		lm := open(t, fixtures+"llama", options)
		r := guidedRequests(lm, lm.beside(withLetters(t, "bert-classifier")))[4]
		r.MaxTokens = 3
		answers = append(answers, lm.generate(r)[0][0].IDs)
	}
	if !slices.Equal(answers[0], answers[1]) {
		t.Errorf("the CPU and the simulator give %v", answers)
	}
}

func TestAGuideOfNoWeightChangesNothing(t *testing.T) {
	lm := openFixture(t, "llama")
	guided := guidedRequests(lm, lm.beside(fixtures+"deberta-v3"))[0]
	for _, c := range []struct{ weight, temperature float64 }{{0, 0}, {0, 1}, {1e-30, 0}} {
		guided.Guide.Weight, guided.Temperature = c.weight, c.temperature
		plain := guided
		plain.Guide = nil
		if answers := lm.generate(guided, plain); !reflect.DeepEqual(answers[0], answers[1]) {
			t.Errorf("%+v: got %v", c, answers)
		}
	}
}

func TestBadGuidesAreRefused(t *testing.T) {
	lm := openFixture(t, "llama")
	critic := lm.beside(withLetters(t, "bert-classifier"))
	for want, spoil := range map[string]func(*runtime.Guide){
		"no classifier": func(g *runtime.Guide) { g.Classifier = nil }, "cannot guide": func(g *runtime.Guide) { g.Classifier = lm.Model },
		`use one of ["entailment"`: func(g *runtime.Guide) { g.Label = "" }, "top-k is 0": func(g *runtime.Guide) { g.TopK = 0 },
		"weight is NaN": func(g *runtime.Guide) { g.Weight = math.NaN() }, "warm-up is -1": func(g *runtime.Guide) { g.WarmupWords = -1 },
		"cannot read the answer so far": func(g *runtime.Guide) { g.Text = strings.Repeat("a ", 70) },
	} {
		requests := guidedRequests(lm, critic)
		spoil(requests[2].Guide)
		err := lm.Generate(t.Context(), requests, func(int, []runtime.Generation) error { return nil })
		if refused, ok := errors.AsType[*runtime.RequestError](err); !ok || refused.Index != 2 {
			t.Errorf("%v does not name request 2", err)
		}
		wantError(t, err, want)
	}
}
