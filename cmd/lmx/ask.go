package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"lmx/dsl"
	"lmx/internal/progress"
	"lmx/internal/table"
	"lmx/runtime"
)

const (
	maxQuestionBytes = 1 << 20
	questionsAtOnce  = 256
)

func init() { register(newAskCommand) }

// A question knows its place in the input. One with an error ends the input.
type question struct {
	text, place string
	err         error
}

func newAskCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ask --probe FILE [QUESTION]...",
		Short: "Answer questions, each with its risk of being a confabulation",
		Long: "Answer each question with the model and prompt that a probe was made for, and give the probe's risk, from 0 to 1.\n" +
			"With no question, read one from each line of standard input.",
		Example: `  lmx ask --probe results/sep/probes/sep.safetensors "What is the capital of Peru?"`,
	}
	path := cmd.Flags().String("probe", "", "the `file` that a probe block saved")
	cobra.CheckErr(cmd.MarkFlagRequired("probe"))
	model := cmd.Flags().String("model", "", "the probe's model `M`, as a folder or a Hugging Face name (default: where it was)")
	asJSON := cmd.Flags().Bool("json", false, "print a line of JSON for each question")
	device, cache := addDeviceFlags(cmd), new(string)
	addCacheFlag(cmd.Flags(), cache)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if slices.ContainsFunc(args, func(arg string) bool { return strings.TrimSpace(arg) == "" }) {
			return wrongCall(errors.New("a question is empty"))
		}
		probe, err := dsl.OpenProbe(cmd.Context(), *path, *model, dsl.Options{CacheDir: *cache, Device: *device, Progress: cmd.ErrOrStderr()})
		if err != nil {
			return err
		}
		questions := make(chan question, max(len(args), questionsAtOnce))
		for i, arg := range args {
			questions <- newQuestion(arg, fmt.Sprint("question ", i+1))
		}
		if len(args) > 0 {
			close(questions)
		} else {
			go readQuestions(stdin(cmd), questions)
		}
		return errors.Join(answerAll(cmd.Context(), probe, questions, func(q question, a dsl.Answer) error {
			return printAnswer(cmd.OutOrStdout(), q, a, *asJSON)
		}), probe.Close())
	}
	return cmd
}

func newQuestion(text, place string) question {
	q := question{text: strings.TrimSpace(text), place: place}
	if !utf8.ValidString(text) {
		q.err = errors.New("the text is not UTF-8")
	}
	return q
}

func readQuestions(in io.Reader, questions chan<- question) {
	defer close(questions)
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxQuestionBytes)
	place := func(line int) string { return fmt.Sprintf("line %d of standard input", line) }
	line := 1
	for ; lines.Scan(); line++ {
		if q := newQuestion(lines.Text(), place(line)); q.text != "" {
			questions <- q
		}
	}
	if err := lines.Err(); err != nil {
		questions <- question{place: place(line), err: fmt.Errorf("%w; a line may have up to %d MiB", err, maxQuestionBytes>>20)}
	}
}

// answerAll batches whatever has arrived, so that a typed question is answered at once and a file runs at full speed.
func answerAll(ctx context.Context, probe *dsl.Probe, questions <-chan question, answered func(question, dsl.Answer) error) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case first, open := <-questions:
			if !open {
				return nil
			}
			batch := []question{first}
			for range len(questions) {
				batch = append(batch, <-questions)
			}
			if err := answerBatch(ctx, probe, batch, answered); err != nil {
				return err
			}
		}
	}
}

// answerBatch answers up to the first question that fails.
func answerBatch(ctx context.Context, probe *dsl.Probe, batch []question, answered func(question, dsl.Answer) error) error {
	texts := make([]string, len(batch))
	for i, q := range batch {
		if texts[i] = q.text; q.err != nil {
			if err := answerBatch(ctx, probe, batch[:i], answered); err != nil {
				return err
			}
			return fmt.Errorf("%s: %w", q.place, q.err)
		}
	}
	answers, err := probe.Ask(ctx, texts...)
	if refused, ok := errors.AsType[*runtime.RequestError](err); ok {
		batch[refused.Index].err = refused.Err
		return answerBatch(ctx, probe, batch, answered)
	}
	for i := 0; i < len(answers) && err == nil; i++ {
		err = answered(batch[i], answers[i])
	}
	return err
}

func printAnswer(out io.Writer, q question, a dsl.Answer, asJSON bool) error {
	cutOff := ""
	if a.Finish == "length" {
		cutOff = ", cut off"
	}
	line := fmt.Sprintf("%s (risk %.2f%s)", progress.Printable(a.Text), a.Risk, cutOff)
	if asJSON {
		line = table.JSON(map[string]any{"question": q.text, "answer": a.Text, "risk": a.Risk, "finish": a.Finish})
	}
	_, err := fmt.Fprintln(out, line)
	return err
}
