package runtime

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/scheduler"
	"lmx/runtime/tensor"
)

// A Guide lets a classifier rescore the likeliest tokens at each step of an answer. A token's score is its
// log-probability plus Weight times that of Label, given the answer with that token. Greedy choice or
// sampling then works on those scores alone.
//
// The classifier reads text, so its tokenizer may differ from the generator's.
type Guide struct {
	Classifier *Model
	// Text, unless it is empty, is the first of a pair whose second is the answer so far.
	Text string
	// Label is one of the classifier's. One with a single output needs none: that is taken as log-odds.
	Label string
	// Weight 0 turns the guide off.
	Weight float64
	// TopK is how many tokens are rescored, from 1 to 256. No other can be chosen.
	TopK int
	// WarmupWords, if not 0, multiplies Weight by min(1, (w-1)/WarmupWords), where the answer with
	// its likeliest token has w words between white space.
	WarmupWords int
	// LogOdds adds the label's log-odds in place of its log-probability.
	LogOdds bool
}

// shortlist checks a request's guide, and returns how many tokens it rescores.
func (m *Model) shortlist(r *GenerateRequest) (int, error) {
	g := r.Guide
	switch {
	case g == nil:
		return 0, nil
	case g.Classifier == nil:
		return 0, errors.New("the guide has no classifier")
	case r.Prompt.tokenizer == nil:
		return 0, errors.New("a guide needs a prompt that came from the Tokenizer")
	case math.IsNaN(g.Weight) || math.Abs(g.Weight) > maxGuideWeight:
		return 0, fmt.Errorf("the guide's weight is %g; it must be from %g to %g", g.Weight, -maxGuideWeight, maxGuideWeight)
	case g.TopK < 1 || g.TopK > kernels.MaxTopK:
		return 0, fmt.Errorf("the guide's top-k is %d; it must be from 1 to %d", g.TopK, kernels.MaxTopK)
	case g.WarmupWords < 0:
		return 0, fmt.Errorf("the guide's warm-up is %d words; use 1 or more, or 0 for none", g.WarmupWords)
	}
	if err := g.Classifier.needs(nn.Classification, "guide an answer"); err != nil {
		return 0, err
	}
	if labels := g.Classifier.net.Labels; !slices.Contains(labels, g.Label) && (len(labels) > 1 || g.Label != "") {
		return 0, fmt.Errorf("the guide's label is %q; use one of %q", g.Label, labels)
	}
	if g.Weight == 0 {
		return 0, nil
	}
	return min(g.TopK, m.net.Outputs()), nil
}

// maxGuideWeight keeps scores finite in float32.
const maxGuideWeight = 1e6

// A guided token is one on a shortlist, with the weight that its classifier has in that place.
type guided struct {
	*Guide
	request int
	answer  string
	score   *float32
	weight  float64
}

// rescore classifies each shortlist's likeliest token, and then those of the others that could still be chosen.
func rescore(ctx context.Context, requests []GenerateRequest, lists []scheduler.Shortlist) error {
	token := func(list scheduler.Shortlist, i int) guided {
		g := requests[list.Request].Guide
		return guided{g, list.Request, strings.TrimSpace(list.Texts[i]), &list.Scores[i], g.weightAt(list.Texts[0])}
	}
	var leaders, rivals []guided
	for _, list := range lists {
		leaders = append(leaders, token(list, 0))
	}
	if err := addVerdicts(ctx, leaders); err != nil {
		return err
	}
	for n, list := range lists {
		// A log-probability only lowers a score, so greedy choice never takes a token that is already behind.
		onlyLowers := requests[list.Request].Temperature == 0 && leaders[n].weight >= 0 && !leaders[n].LogOdds
		for i := 1; i < len(list.Scores) && (!onlyLowers || list.Scores[i] > list.Scores[0]); i++ {
			rivals = append(rivals, token(list, i))
		}
	}
	return addVerdicts(ctx, rivals)
}

func (g *Guide) weightAt(answer string) float64 {
	if g.WarmupWords == 0 {
		return g.Weight
	}
	return g.Weight * min(1, float64(max(len(strings.Fields(answer))-1, 0))/float64(g.WarmupWords))
}

// addVerdicts runs each classifier once, on all of its tokens.
func addVerdicts(ctx context.Context, tokens []guided) error {
	byClassifier := map[*Model][]guided{}
	for _, t := range tokens {
		if t.weight != 0 {
			byClassifier[t.Classifier] = append(byClassifier[t.Classifier], t)
		}
	}
	for classifier, tokens := range byClassifier {
		tokenizer, err := classifier.checkpoint.Tokenizer(ctx)
		if err != nil {
			return err
		}
		inputs := make([]ClassifyRequest, len(tokens))
		for i, t := range tokens {
			if t.Text == "" {
				inputs[i].Input = tokenizer.Encode(t.answer)
			} else {
				inputs[i].Input = tokenizer.EncodePair(t.Text, t.answer)
			}
		}
		err = classifier.Classify(ctx, inputs, func(i int, c Classification) error {
			verdict, err := tokens[i].verdict(c.Logits)
			if err == nil {
				*tokens[i].score += float32(tokens[i].weight) * verdict[0]
			}
			return err
		})
		if refused, ok := errors.AsType[*RequestError](err); ok {
			return &RequestError{tokens[refused.Index].request, fmt.Errorf("the guide cannot read the answer so far: %w", refused.Err)}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// verdict is the label's log-probability, or its log-odds.
func (g *Guide) verdict(values []float32) ([]float32, error) {
	const label = "label"
	logits := tensor.New(tensor.Shape{{Name: label, Size: len(values)}}, values)
	own := tensor.Scalar(float64(max(0, slices.Index(g.Classifier.net.Labels, g.Label))))
	odds := tensor.At(logits, label, own)
	if len(values) > 1 {
		others := tensor.Where(tensor.Equal(tensor.Places(logits, label), own), tensor.Scalar(math.Inf(-1)), logits)
		odds = tensor.Sub(odds, tensor.LogSumExp(others, label))
	}
	if g.LogOdds {
		return odds.Values()
	}
	return tensor.LogSigmoid(odds).Values()
}
