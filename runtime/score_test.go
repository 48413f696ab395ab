package runtime_test

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"lmx/runtime"
)

func (r rig) score(requests ...runtime.ScoreRequest) []runtime.Score {
	r.t.Helper()
	scores, count := make([]runtime.Score, len(requests)), 0
	check(r.t, r.Score(r.t.Context(), requests, func(i int, score runtime.Score) error {
		scores[i] = score
		count++
		return nil
	}))
	if count != len(requests) {
		r.t.Fatalf("%d of %d requests were done", count, len(requests))
	}
	return scores
}

func wave(width int, phase float64) []float32 {
	vector := make([]float32, width)
	for i := range vector {
		vector[i] = float32(math.Sin(phase + float64(i*i)))
	}
	return vector
}

// deep is a fixture with enough layers for a sweep to enter at several.
const deep = "llama-deep"

func drawEdit(t *rapid.T, r rig, positions ...runtime.Position) runtime.Edit {
	encoder := r.Info().EncoderLayers > 0 && rapid.Bool().Draw(t, "encoder")
	edit := r.editOf(rapid.SampledFrom(r.sites(encoder)).Draw(t, "site"), encoder, float64(rapid.IntRange(0, 1).Draw(t, "vector")))
	edit.Position = rapid.SampledFrom(positions).Draw(t, "position")
	edit.Action = rapid.SampledFrom([]runtime.Action{runtime.Add, runtime.ProjectOut, runtime.Replace}).Draw(t, "action")
	edit.Scale = rapid.SampledFrom([]float64{0, 1, -2}).Draw(t, "scale")
	if edit.CheckAction() != nil {
		edit.Action = runtime.Add
	}
	layers := r.Info().Layers
	if encoder {
		edit.Position, layers = runtime.LastPrompt, r.Info().EncoderLayers
	}
	if edit.Site.Layered() {
		edit.Layers = []int{rapid.IntRange(0, layers-1).Draw(t, "layer")}
	}
	return edit
}

func TestScoresHaveTheSameBitsWhateverIsShared(t *testing.T) {
	seedRapid(t, 60)
	for _, name := range []string{deep, "gpt2-pickle", "phi3-longrope", "t5"} {
		t.Run(name, func(t *testing.T) {
			alone, info := openFixture(t, name), openFixture(t, name).Info()
			rigs := []rig{open(t, fixtures+name, runtime.DeviceOptions{Threads: 1, BatchTokens: 5}), openFixture(t, name)}
			positions := []runtime.Position{runtime.LastPrompt, runtime.Continuation, runtime.LastContinuation, runtime.All}
			if info.EncoderLayers == 0 {
				positions = append(positions, runtime.Token(2), runtime.Token(-3))
			}
			captures := []runtime.Capture{
				{Site: runtime.Residual, Position: runtime.LastContinuation, Layers: []int{-1}},
				{Site: runtime.Head, Position: runtime.All},
				{Site: runtime.FinalNorm, Position: runtime.LastPrompt},
			}
			rapid.Check(t, func(rt *rapid.T) {
				edits := rapid.SliceOfN(rapid.Custom(func(rt *rapid.T) runtime.Edit { return drawEdit(rt, alone, positions...) }), 0, 2)
				common := edits.Draw(rt, "common")
				requests := rapid.SliceOfN(rapid.Custom(func(rt *rapid.T) runtime.ScoreRequest {
					return runtime.ScoreRequest{
						Prompt:          runtime.Input{IDs: counting(rapid.SampledFrom([]int{16, 23}).Draw(rt, "prompt"))},
						ContinuationIDs: rapid.SampledFrom([][]int32{nil, {4}, {4, 5, 6}, {4, 5, 7}}).Draw(rt, "continuation"),
						Edits:           slices.Concat(common, edits.Draw(rt, "own")),
						Captures:        rapid.SliceOfN(rapid.SampledFrom(captures), 0, 1).Draw(rt, "captures"),
						Top:             rapid.IntRange(0, 2).Draw(rt, "top"),
						Divergence:      rapid.Bool().Draw(rt, "divergence"),
					}
				}), 10, 40).Draw(rt, "requests")
				for _, r := range rigs {
					for i, got := range r.score(requests...) {
						if want := alone.score(requests[i])[0]; !reflect.DeepEqual(got, want) {
							rt.Fatalf("request %d:\n%v\nwant\n%v", i, got, want)
						}
					}
				}
			})
		})
	}
}

func TestScoresAndDivergenceFollowFromTheLogits(t *testing.T) {
	r, ids := openFixture(t, deep), counting(12)
	edits := []runtime.Edit{{Site: runtime.Residual, Layers: []int{3}, Position: runtime.All, Action: runtime.Add, Scale: 2, Vector: wave(r.Info().Width, 0)}}
	score := r.score(runtime.ScoreRequest{Prompt: runtime.Input{IDs: ids[:8]}, ContinuationIDs: ids[8:], Edits: edits, Top: 1, Divergence: true})[0]
	plain := r.forward(ids).Logits
	edited := must(r.Forward(t.Context(), runtime.ForwardRequest{Input: runtime.Input{IDs: ids}, Edits: edits}))(t).Logits
	for i, id := range ids[8:] {
		p, q := logSoftmax(plain[(7+i)*67:][:67], 1), logSoftmax(edited[(7+i)*67:][:67], 1)
		kl := 0.0
		for token := range p {
			kl += math.Exp(p[token]) * (p[token] - q[token])
		}
		for name, pair := range map[string][2]float64{
			"log-probability": {float64(score.LogProbs[i]), q[id]}, "unedited": {float64(score.UneditedLogProbs[i]), p[id]},
			"KL": {float64(score.KL[i]), kl}, "top": {float64(score.Top[i][0].LogProb), slices.Max(q)}, "top's id": {q[score.Top[i][0].ID], slices.Max(q)},
		} {
			if !(math.Abs(pair[0]-pair[1]) < 1e-5) || kl < 0.01 {
				t.Errorf("token %d, %s: got %g, want %g", i, name, pair[0], pair[1])
			}
		}
	}
}

func TestAPromptIsComputedOnceForItsChoices(t *testing.T) {
	r := openFixture(t, deep)
	var requests []runtime.ScoreRequest
	for _, choice := range [][]int32{{4}, {5}, {6, 7, 8}, {6, 7, 9, 9}} {
		requests = append(requests, runtime.ScoreRequest{Prompt: runtime.Input{IDs: counting(21)}, ContinuationIDs: choice})
	}
	// The prompt, then 6 7 9: no choice's last token is an input.
	if r.score(requests...); r.device.Stats().TokensComputed != 21+3 {
		t.Errorf("computed %d tokens", r.device.Stats().TokensComputed)
	}
}

func TestAPassageIsComputedOnceForItsQuestionsInASmallCache(t *testing.T) {
	const passages, passageTokens, questions = 3, 32, 10
	var requests []runtime.ScoreRequest
	for question := range int32(questions) {
		for passage := range int32(passages) {
			ids := append(counting(passageTokens), 20+question, 5)
			ids[0] = 40 + passage
			requests = append(requests, runtime.ScoreRequest{Prompt: runtime.Input{IDs: ids}, ContinuationIDs: []int32{4}})
		}
	}
	small := openFixture(t, deep)
	small.LimitCache(44) // a passage with its questions reserves 32 pages
	if !reflect.DeepEqual(small.score(requests...), openFixture(t, deep).score(requests...)) {
		t.Error("the size of the cache changed the scores")
	}
	if got, want := small.device.Stats().TokensComputed, int64(passages*(passageTokens+2*questions)); got != want {
		t.Errorf("computed %d tokens, want %d", got, want)
	}
}

func TestASweepRunsOnlyTheLayersAboveEachEdit(t *testing.T) {
	r := open(t, fixtures+deep, runtime.DeviceOptions{Name: "sim", DType: "f32"})
	launches := func(layer int) int64 {
		var requests []runtime.ScoreRequest
		for scale := range 3 {
			requests = append(requests, runtime.ScoreRequest{
				Prompt: runtime.Input{IDs: counting(6)}, ContinuationIDs: []int32{4},
				Edits: []runtime.Edit{{Site: runtime.Residual, Layers: []int{layer}, Position: runtime.Token(3), Action: runtime.Multiply, Scale: float64(scale)}},
			})
		}
		before := r.device.Stats().KernelLaunches
		r.score(requests...)
		return r.device.Stats().KernelLaunches - before
	}
	launches(1) // grows the cache
	// In the last layer, an edit of a token that nothing reads would not be launched at all.
	if low, middle, high := launches(2), launches(3), launches(4); high >= middle || low-middle != middle-high {
		t.Errorf("entering at layers 2, 3 and 4 took %d, %d and %d launches", low, middle, high)
	}
}

func TestATokenThatSpansTheJoinIsTheContinuations(t *testing.T) {
	r := openFixture(t, "llama")
	tokenizer := r.tokenizer()
	score := func(prompt, continuation string) runtime.Score {
		return r.score(runtime.ScoreRequest{Prompt: tokenizer.Encode(prompt), Continuation: continuation})[0]
	}
	if got := tokenizer.Decode(score("Asked th", "e").IDs); got != " the" {
		t.Errorf("scored %q", got)
	}
	if before, after := score("Answer: ", "the"), score("Answer:", " the"); !reflect.DeepEqual(before, after) || tokenizer.Decode(after.IDs) != " the" {
		t.Errorf("the space's side matters: %v and %v", before, after)
	}

	document := r.score(runtime.ScoreRequest{Prompt: tokenizer.Encode(""), Continuation: "The lighthouse keeper", MaxTokens: 4})[0]
	if want := tokenizer.Encode("The lighthouse keeper").IDs[1:5]; !slices.Equal(document.IDs, want) {
		t.Errorf("scored %v, want %v", document.IDs, want)
	}
}

func TestAPairIsScoredAsItselfOrRefused(t *testing.T) {
	r := openFixture(t, "flan-t5")
	first := runtime.ScoreRequest{Prompt: r.tokenizer().EncodePair("the light", "the sea"), Continuation: "the keeper"}
	second := runtime.ScoreRequest{Prompt: r.tokenizer().EncodePair("a storm", "a boat"), Continuation: "the keeper"}
	if got, alone := r.score(first, second)[1], r.score(second)[0]; !reflect.DeepEqual(got, alone) {
		t.Errorf("after another pair it has %v, and alone %v", got.LogProbs, alone.LogProbs)
	}

	r = openFixture(t, "llama")
	first.Prompt = r.tokenizer().EncodePair("the light", "the sea")
	wantError(t, r.Score(t.Context(), []runtime.ScoreRequest{first}, func(int, runtime.Score) error { return nil }), "a pair")
}

func TestEditedGenerationHasTheSameBitsInAnyBatch(t *testing.T) {
	seedRapid(t, 40)
	shared := open(t, fixtures+deep, runtime.DeviceOptions{BatchTokens: 30})
	rapid.Check(t, func(rt *rapid.T) {
		requests := drawRequests(rt)
		for i := range requests {
			requests[i].Edits = rapid.SliceOfN(rapid.Custom(func(rt *rapid.T) runtime.Edit {
				return drawEdit(rt, shared, runtime.LastPrompt, runtime.Generated, runtime.Prompt, runtime.All)
			}), 0, 2).Draw(rt, "edits")
		}
		for i, got := range shared.generate(requests...) {
			fresh := shared
			fresh.Model = must(fresh.checkpoint.Load(t.Context(), fresh.device))(rt)
			want := fresh.generate(requests[i])[0]
			if check(rt, fresh.Close()); !reflect.DeepEqual(got, want) {
				rt.Fatalf("request %d differs from a run with an empty cache", i)
			}
		}
	})
}

func TestSteeringReachesExactlyItsTokens(t *testing.T) {
	r := openFixture(t, "llama")
	chat := must(r.tokenizer().EncodeChat([]runtime.Message{{Role: "user", Content: "Who kept the light?"}}))(t)
	mark, n := slices.Repeat([]float32{7}, 32), len(chat.IDs)
	request := runtime.GenerateRequest{Prompt: chat, MaxTokens: 3, IgnoreEOS: true}
	baseline := r.generate(request)[0][0] // leaves the unedited prompt in the cache

	request.Edits = []runtime.Edit{{Site: runtime.Residual, Position: runtime.All, Action: runtime.Add, Vector: mark}}
	if !reflect.DeepEqual(r.generate(request)[0][0], baseline) {
		t.Error("strength 0 changed the bits")
	}
	request.Edits[0].Scale, request.Edits[0].Position = 1, runtime.Token(2)
	if slices.Equal(r.generate(request)[0][0].LogProbs, baseline.LogProbs) {
		t.Error("the cached prompt undid the edit")
	}

	request.Captures = []runtime.Capture{{Site: runtime.Residual, Layers: []int{0}, Position: runtime.All}}
	for position, want := range map[runtime.Position][]int{runtime.LastPrompt: {n - 1}, runtime.Generated: {n, n + 1, n + 2}, runtime.Token(1): {1}} {
		request.Edits = []runtime.Edit{{Site: runtime.Residual, Layers: []int{0}, Position: position, Action: runtime.Replace, Scale: 1, Vector: mark}}
		var edited []int
		captured := r.generate(request)[0][0].Captures[0]
		for _, token := range captured.Tokens {
			if slices.Equal(captured.Values[token*32:][:32], mark) {
				edited = append(edited, token)
			}
		}
		if !slices.Equal(edited, want) {
			t.Errorf("%s edited the tokens %v, want %v", position, edited, want)
		}
	}
}

func TestPatchingEveryStateRestoresTheOtherRun(t *testing.T) {
	r, clean, corrupt := openFixture(t, deep), counting(9), counting(9)
	corrupt[2] = 40
	source := r.forward(clean, runtime.Capture{Site: runtime.Residual, Position: runtime.All})
	patch := func(position runtime.Position) []float32 {
		edit := runtime.Edit{Site: runtime.Residual, Layers: []int{2}, Position: position, Action: runtime.Replace, Scale: 1, From: &source.Captures[0]}
		return must(r.Forward(t.Context(), runtime.ForwardRequest{Input: runtime.Input{IDs: corrupt}, Edits: []runtime.Edit{edit}}))(t).Logits
	}
	if !slices.Equal(patch(runtime.All), source.Logits) {
		t.Error("patching every token did not give the clean logits")
	}
	if !slices.Equal(patch(runtime.Token(1)), r.forward(corrupt).Logits) || slices.Equal(patch(runtime.Token(2)), r.forward(corrupt).Logits) {
		t.Error("a patch must matter at the corrupted token and not before it")
	}
}

func TestTheLensOnTheLastLayerIsTheModelsOutput(t *testing.T) {
	r := openFixture(t, "gemma2")
	output := r.forward(counting(5), runtime.Capture{Site: runtime.Residual, Position: runtime.LastPrompt})
	readings := must(r.Lens(runtime.Residual, output.Captures[0], []int32{9}, 1))(t)
	want := logSoftmax(output.Logits[4*67:], 1)
	if got := readings[1]; math.Abs(float64(got.LogProbs[0])-want[9]) > 1e-5 || want[got.Top[0].ID] != slices.Max(want) || readings[0].LogProbs[0] == got.LogProbs[0] {
		t.Errorf("got %+v, want %g for token 9", readings, want[9])
	}
}

func TestABadEditIsRefused(t *testing.T) {
	r := openFixture(t, "llama")
	prompt := r.tokenizer().Encode("Who kept it?")
	_, err := prompt.Span("lamp")
	wantError(t, err, `the span "lamp" is not in the prompt`)
	captured := r.forward(counting(3), runtime.Capture{Site: runtime.Residual, Position: runtime.All, Layers: []int{0}}).Captures[0]
	for want, spoil := range map[string]func(*runtime.Edit){
		"has 31 elements, but the site": func(e *runtime.Edit) { e.Vector = e.Vector[1:] },
		"layer 5 is out of range":       func(e *runtime.Edit) { e.Layers = []int{5} },
		"token 99 is out of range":      func(e *runtime.Edit) { e.Position = runtime.Token(99) },
		"cannot be edited":              func(e *runtime.Edit) { e.Position = runtime.LastGenerated },
		"needs a vector":                func(e *runtime.Edit) { e.Vector = nil },
		"not finite":                    func(e *runtime.Edit) { e.Vector[3] = float32(math.Inf(1)) },
		"no direction":                  func(e *runtime.Edit) { e.Action, e.Vector = runtime.ProjectOut, make([]float32, 32) },
		"only the layers [0]":           func(e *runtime.Edit) { e.Vector, e.From, e.Position = nil, &captured, runtime.Token(1) },
		"from a prompt of 3 tokens":     func(e *runtime.Edit) { e.Vector, e.From, e.Layers = nil, &captured, []int{0} },
	} {
		edit := runtime.Edit{Site: runtime.Residual, Position: runtime.All, Action: runtime.Add, Scale: 1, Vector: wave(32, 0)}
		spoil(&edit)
		wantError(t, r.Generate(t.Context(), []runtime.GenerateRequest{{Prompt: prompt, MaxTokens: 2, Edits: []runtime.Edit{edit}}}, nil), want)
	}
}

func TestLabelsSumAttentionOverEveryOccurrence(t *testing.T) {
	r := openFixture(t, "llama")
	in := r.tokenizer().Encode("añb, añb; cd añb cd")
	spans := func(text, within string) []runtime.Position { return must(in.Spans(text, within))(t) }
	whole := runtime.Capture{Site: runtime.AttentionWeights, Position: runtime.All}
	summed := whole
	summed.Labels = [][]runtime.Position{spans("añb", "añb, añb;"), nil, spans("; cd añb", "")}
	got := r.score(runtime.ScoreRequest{Prompt: in, ContinuationIDs: []int32{7, 8}, Captures: []runtime.Capture{whole, summed}})[0].Captures

	label := func(key int) int {
		overlaps := func(start, end int) bool {
			return key < len(in.IDs) && in.Offsets[key][0] < end && in.Offsets[key][1] > start
		}
		return slices.Index([]bool{overlaps(0, 3) || overlaps(5, 8), false, overlaps(8, 16), true}, true)
	}
	keys := got[0].Shape[3]
	want := make([]float32, len(got[0].Values)/keys*4)
	for i, weight := range got[0].Values {
		want[i/keys*4+label(i%keys)] += weight
	}
	if got[1].Shape[3] != 4 || largestDifference(got[1].Values, want) > 1e-6 {
		t.Errorf("shape %v, sums %v, want %v", got[1].Shape, got[1].Values, want)
	}
	_, err := in.Spans("cd", "añb, añb;")
	wantError(t, err, `"cd" is not in the part`)
}
