package runtime_test

import (
	"reflect"
	"slices"
	"testing"

	"lmx/runtime"
)

// sites lists those that one of the model's stacks has.
func (r rig) sites(encoder bool) []runtime.Site {
	return slices.DeleteFunc(runtime.Sites(), func(site runtime.Site) bool {
		return r.checkpoint.CheckCapture(runtime.Capture{Site: site, Encoder: encoder}) != nil
	})
}

// editOf adds a vector to a site, or to its last head, at every token of a sequence of at most 128.
func (r rig) editOf(site runtime.Site, encoder bool, phase float64) runtime.Edit {
	layout := must(r.checkpoint.CaptureLayout(runtime.Capture{Site: site, Encoder: encoder}))(r.t)
	e := runtime.Edit{Site: site, Encoder: encoder, Position: runtime.All, Action: runtime.Add, Scale: 1}
	if e.Vector = wave(layout.Shape[len(layout.Shape)-1], phase); site.OverKeys() {
		e.Vector = wave(128, phase)
	}
	if layout.Heads != nil {
		e.Heads = []int{-1}
	}
	return e
}

// siteModels have between them every site.
var siteModels = []string{"gpt2", "gemma3", "mixtral", "bart"}

func TestTheSiteModelsHaveEverySite(t *testing.T) {
	missing := runtime.Sites()
	for _, name := range siteModels {
		has := openFixture(t, name).sites(false)
		missing = slices.DeleteFunc(missing, func(site runtime.Site) bool { return slices.Contains(has, site) })
	}
	if len(missing) > 0 {
		t.Errorf("no model has the sites %q", missing)
	}
}

// A hook splits fused ops for the whole pass, which must not show in its own row or in any other.
func TestCapturesAndOtherRowsEditsChangeNoBit(t *testing.T) {
	for _, options := range []runtime.DeviceOptions{{Name: "cpu"}, {Name: "sim", DType: "bf16"}} {
		for _, name := range siteModels {
			t.Run(options.Name+"/"+name, func(t *testing.T) {
				t.Parallel()
				r := open(t, fixtures+name, options)
				score := func(captures []runtime.Capture, others []runtime.Edit) []float32 {
					fresh := r // with an empty KV cache
					fresh.Model = must(r.checkpoint.Load(t.Context(), r.device))(t)
					defer fresh.Close()
					return fresh.score(
						runtime.ScoreRequest{Prompt: runtime.Input{IDs: counting(3)}, ContinuationIDs: counting(2), Captures: captures},
						runtime.ScoreRequest{Prompt: runtime.Input{IDs: counting(4)[1:]}, ContinuationIDs: counting(3)[2:], Edits: others},
					)[0].LogProbs
				}
				want := score(nil, nil)
				var captures []runtime.Capture
				var edits []runtime.Edit
				for _, site := range r.sites(false) {
					captures, edits = append(captures, runtime.Capture{Site: site, Position: runtime.All}), append(edits, r.editOf(site, false, 0))
				}
				if got := score(captures, nil); !slices.Equal(got, want) {
					t.Errorf("with captures the scores are %v, want %v", got, want)
				}
				if got := score(nil, edits); !slices.Equal(got, want) {
					t.Errorf("beside an edited row the scores are %v, want %v", got, want)
				}
			})
		}
	}
}

func TestASweepEntersLateAtEverySite(t *testing.T) {
	r := openFixture(t, deep)
	plain := runtime.ScoreRequest{Prompt: runtime.Input{IDs: counting(20)}, ContinuationIDs: counting(2)}
	for _, site := range r.sites(false)[1:] { // no layer comes before the embedding
		requests := []runtime.ScoreRequest{plain, plain, plain}
		for i := range 2 {
			e, c := r.editOf(site, false, float64(i)), runtime.Capture{Site: site, Position: runtime.LastPrompt}
			if e.Position = runtime.LastPrompt; site.Layered() {
				e.Layers, c.Layers = []int{2 + i}, []int{2 + i, 4}
			}
			requests[i].Edits, requests[i].Captures = []runtime.Edit{e}, []runtime.Capture{c}
		}
		together := openFixture(t, deep)
		scores := together.score(requests...)
		// Each point computes the prompt's last token and the continuation's first. The base and the plain request compute the rest.
		if computed := together.device.Stats().TokensComputed; computed > 21+3*2 {
			t.Errorf("%s: the sweep computed %d tokens", site, computed)
		}
		for i, request := range requests {
			if want := r.score(request)[0]; !reflect.DeepEqual(scores[i], want) {
				t.Errorf("%s: point %d scores %v, and alone %v", site, i, scores[i].LogProbs, want.LogProbs)
			}
		}
		if slices.Equal(scores[0].LogProbs, scores[2].LogProbs) {
			t.Errorf("%s: the edit changes nothing", site)
		}
	}
}

// An edited key or value changes nothing at its own token in the last layer but the cache, so only that could carry it astray.
func TestEditedKeysAndValuesHaveTheirOwnPages(t *testing.T) {
	answer := func(r rig, edits ...runtime.Edit) []float32 {
		return r.generate(runtime.GenerateRequest{Prompt: runtime.Input{IDs: counting(37)}, MaxTokens: 2, IgnoreEOS: true, Edits: edits})[0][0].LogProbs
	}
	for _, site := range []runtime.Site{runtime.Key, runtime.KeyRotated, runtime.Value} {
		r := openFixture(t, "llama")
		plain, e := answer(r), r.editOf(site, false, 0)
		e.Layers, e.Position, e.Scale = []int{-1}, runtime.Token(3), 8
		want := answer(openFixture(t, "llama"), e)
		if got := answer(r, e); !slices.Equal(got, want) || slices.Equal(got, plain) {
			t.Errorf("%s: after the plain prompt was cached the edit gives %v, want %v and not %v", site, got, want, plain)
		}
		before := r.device.Stats().TokensComputed
		if !slices.Equal(answer(r), plain) || !slices.Equal(answer(r, e), want) {
			t.Errorf("%s: the two prompts' cached pages are mixed up", site)
		}
		if computed := r.device.Stats().TokensComputed - before; computed >= 37 {
			t.Errorf("%s: %d tokens were computed again, so the cache was not tested", site, computed)
		}
	}
}

func TestTheLensReadsChosenNeuronsWithoutTheBias(t *testing.T) {
	r := openFixture(t, "llama-biased")
	at := runtime.Capture{Site: runtime.MLPHidden, Layers: []int{1}, Position: runtime.LastPrompt, Neurons: []int{7, 2}}
	hidden := r.forward(counting(3), at).Captures[0]
	// What they write is the MLP's output with them alone, less its output with no neuron.
	output := func(edits ...runtime.Edit) runtime.Activations {
		edits = append([]runtime.Edit{{Site: at.Site, Layers: at.Layers, Position: at.Position, Action: runtime.Multiply}}, edits...)
		captures := []runtime.Capture{{Site: runtime.MLPOut, Layers: at.Layers, Position: at.Position}}
		return must(r.Forward(t.Context(), runtime.ForwardRequest{Input: runtime.Input{IDs: counting(3)}, Edits: edits, Captures: captures}))(t).Captures[0]
	}
	write := output(runtime.Edit{Site: at.Site, Layers: at.Layers, Neurons: at.Neurons, Position: at.Position, Action: runtime.Replace, Scale: 1, From: &hidden})
	for i, bias := range output().Values {
		write.Values[i] -= bias
	}
	got, want := must(r.Lens(at.Site, hidden, counting(8), 0))(t)[0].LogProbs, must(r.Lens(runtime.MLPOut, write, counting(8), 0))(t)[0].LogProbs
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return max(a-b, b-a) < 1e-4 }) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheLensAndBakingNameTheSitesThatTheyRefuse(t *testing.T) {
	for _, name := range siteModels {
		r := openFixture(t, name)
		for _, site := range r.sites(false) {
			captured := r.forward(counting(2), runtime.Capture{Site: site, Position: runtime.All}).Captures[0]
			if _, err := r.Lens(site, captured, nil, 1); slices.Contains(runtime.LensSites(), site) && captured.Experts == nil {
				check(t, err)
			} else if site == runtime.Head || site == runtime.HeadOut {
				wantError(t, err, "direct logit attribution", "final_norm(model, heads, stream)")
			} else {
				wantError(t, err, "logit lens cannot", `"`+string(site)+`"`)
			}
		}
	}
	r := openFixture(t, "llama")
	for _, site := range slices.DeleteFunc(r.sites(false), func(site runtime.Site) bool { return site == runtime.Head }) {
		wantError(t, r.checkpoint.Bake(t.Context(), t.TempDir(), []runtime.Edit{r.editOf(site, false, 0)}), "cannot be baked", `"`+string(site)+`"`)
	}
}
