package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"lmx/runtime"
)

// judgement is the familiarity paper's prompt.
const judgement = "Question: Are you familiar with this statement? Answer with Yes or No.\nStatement: %s appeared in \"%s\"\nAnswer:"

var (
	subjects = [...]string{"Luke Skywalker", "Hermione Granger", "Frodo Baggins", "Ellen Ripley", "Tony Stark", "Marty McFly", "Vito Corleone", "Jack Sparrow"}
	objects  = [...]string{"Star Wars", "Harry Potter", "The Lord of the Rings", "Alien", "Iron Man", "Back to the Future", "The Godfather", "Pirates of the Caribbean"}
)

// MaxSweepPrompts is how many different statements there are.
const MaxSweepPrompts = len(subjects) * len(objects)

// A Sweep adds a layer's direction to its output at the subject's last token, for each prompt, layer
// and strength in turn. It holds all that verify/python/time_sweep.py needs to repeat and check it.
type Sweep struct {
	Seconds    float64       `json:"seconds"`
	Prompts    []SweepPrompt `json:"prompts"`
	Directions [][]float32   `json:"directions"`
	Strengths  []float64     `json:"strengths"`
	Answers    []string      `json:"answers"`
	// LogProbs are those of each answer's first token: [prompts, layers, strengths, answers].
	LogProbs []float32 `json:"log_probs"`
}

// A SweepPrompt is a text, and the subject in it.
type SweepPrompt struct {
	Text    string `json:"text"`
	Subject string `json:"subject"`
}

// RunSweep times the sweep once, since a second run would find its prompts in the KV cache, and steering in each round.
func RunSweep(ctx context.Context, model *runtime.Model, tokenizer *runtime.Tokenizer, prompts, rounds int) (Sweep, Sampling, error) {
	if model.Info().EncoderLayers > 0 {
		return Sweep{}, Sampling{}, errors.New("the sweep edits the prompt in a decoder, so it needs a model with no encoder")
	}
	w, err := newWorkloads(ctx, model)
	if err != nil {
		return Sweep{}, Sampling{}, err
	}
	// No strength is 0, which lmx would not have to compute.
	s := Sweep{Strengths: []float64{0.2, 0.4, 0.6, 0.8, 1}, Answers: []string{" Yes", " No"}}
	for i := range prompts {
		subject := subjects[i%len(subjects)]
		s.Prompts = append(s.Prompts, SweepPrompt{fmt.Sprintf(judgement, subject, objects[(i+i/len(subjects))%len(objects)]), subject})
	}
	if s.Directions, err = w.scaledDirections(ctx); err == nil {
		err = s.run(ctx, model, tokenizer)
	}
	if err != nil {
		return Sweep{}, Sampling{}, err
	}
	sampling := Sampling{w.sampling(ctx, rounds), w.overhead(ctx, rounds, w.steering())}
	return s, sampling, w.failure
}

// scaledDirections are about as long as each layer's output, as the paper's are.
func (w *workloads) scaledDirections(ctx context.Context) ([][]float32, error) {
	directions := slices.Collect(slices.Chunk(w.directions().Values, w.info.Width))
	request := runtime.ScoreRequest{
		Prompt: w.request(nil, 8, 1).Prompt, ContinuationIDs: w.tokens(1),
		Captures: []runtime.Capture{{Site: runtime.Residual, Position: runtime.LastPrompt}},
	}
	return directions, w.model.Score(ctx, []runtime.ScoreRequest{request}, func(_ int, score runtime.Score) error {
		for layer, direction := range directions {
			length := 0.0
			for _, x := range score.Captures[0].Values[layer*w.info.Width:][:w.info.Width] {
				length = math.Hypot(length, float64(x))
			}
			for i := range direction {
				direction[i] *= float32(length)
			}
		}
		return nil
	})
}

func (s *Sweep) run(ctx context.Context, model *runtime.Model, tokenizer *runtime.Tokenizer) error {
	start := time.Now()
	var requests []runtime.ScoreRequest
	for _, prompt := range s.Prompts {
		input := tokenizer.Encode(prompt.Text)
		subject, err := input.Span(prompt.Subject)
		if err != nil {
			return err
		}
		for layer, direction := range s.Directions {
			for _, strength := range s.Strengths {
				edit := runtime.Edit{Site: runtime.Residual, Layers: []int{layer}, Position: subject.Last(), Action: runtime.Add, Scale: strength, Vector: direction}
				for _, answer := range s.Answers {
					requests = append(requests, runtime.ScoreRequest{Prompt: input, Continuation: answer, MaxTokens: 1, Edits: []runtime.Edit{edit}})
				}
			}
		}
	}
	s.LogProbs = make([]float32, len(requests))
	err := model.Score(ctx, requests, func(i int, score runtime.Score) error {
		s.LogProbs[i] = score.LogProbs[0]
		return nil
	})
	s.Seconds = time.Since(start).Seconds()
	return err
}
