package dsl

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"lmx/runtime"
)

// BenchmarkProbeOverhead times Ask against the same generations with nothing captured or scored.
// Each round has new questions, so that only the few-shot text is in the KV cache.
func BenchmarkProbeOverhead(b *testing.B) {
	path := os.Getenv("LMX_BENCH_PROBE")
	if path == "" {
		b.Skip("LMX_BENCH_PROBE names no saved probe")
	}
	const batch = 32
	questions := readQuestions(b, "../experiments/data/questions.jsonl")
	// Two copies of the model, or the second to run would find its prompts cached.
	scored, plain := openProbe(b, path), openProbe(b, path)
	ways := []func([]string) error{
		func(questions []string) error { return plain.generateOnly(b, questions) },
		func(questions []string) error { _, err := scored.Ask(b.Context(), questions...); return err },
	}
	var shares []float64
	for b.Loop() {
		for questions := range slices.Chunk(questions, batch) {
			var seconds [2]float64
			for turn := range ways {
				way, start := (turn+len(shares))%2, time.Now()
				if err := ways[way](questions); err != nil {
					b.Fatal(err)
				}
				seconds[way] = time.Since(start).Seconds()
			}
			shares = append(shares, seconds[1]/seconds[0]-1)
		}
	}
	slices.Sort(shares)
	b.ReportMetric(100*shares[len(shares)/2], "%-median-overhead")
}

func (p *Probe) generateOnly(b *testing.B, questions []string) (err error) {
	requests := make([]runtime.GenerateRequest, len(questions))
	for i, question := range questions {
		if requests[i], err = p.file.Request(p.tokenizer, question); err != nil {
			return err
		}
		requests[i].Captures = nil
	}
	return p.model.Generate(b.Context(), requests, func(int, []runtime.Generation) error { return nil })
}

func openProbe(b *testing.B, path string) *Probe {
	p, err := OpenProbe(b.Context(), path, "", Options{CacheDir: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = p.Close() })
	return p
}

func readQuestions(b *testing.B, path string) (questions []string) {
	data, err := os.ReadFile(path)
	if err != nil {
		b.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var row struct{ Question string }
		if err := json.Unmarshal(line, &row); err != nil {
			b.Fatal(err)
		}
		questions = append(questions, row.Question)
	}
	return questions
}
