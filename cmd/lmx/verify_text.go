package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lmx/internal/dataset"
	"lmx/runtime"
	"lmx/verify"
)

// verifyPrecision reports how far a precision moves the predictions for a text.
func verifyPrecision(cmd *cobra.Command, source string, options runtime.DeviceOptions, path string, tokens int) error {
	if options.Precision().IsExact() {
		return wrongCall(errors.New("--text compares a precision with the exact model; give --weights or --activations too"))
	}
	if tokens < 2 {
		return wrongCall(errors.New("--tokens must be at least 2"))
	}
	lines, err := firstLines(path, tokens)
	if err != nil {
		return wrongCall(err)
	}
	return withModel(cmd, source, options, func(checkpoint *runtime.Checkpoint, device *runtime.Device, narrow *runtime.Model) error {
		tokenizer, err := checkpoint.Tokenizer(cmd.Context())
		if err != nil {
			return err
		}
		unrounded, _ := checkpoint.WithPrecision(runtime.Precision{})
		exact, err := loadModel(cmd, unrounded, device)
		if err != nil {
			return err
		}
		defer exact.Close()
		d, err := verify.Diverge(cmd.Context(), exact, narrow, inputsOf(lines, tokenizer, exact.Info(), tokens))
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "device: %s\npredictions: %d\nKL from exact: %.3g nats, and at most %.3g\nsame likeliest: %.1f%%\n",
			device.Name(), d.Predictions, d.MeanKL, d.LargestKL, 100*d.SameLikeliest)
		return err
	})
}

// firstLines returns enough of a file's lines to make so many tokens.
func firstLines(path string, tokens int) (lines []string, _ error) {
	const bytesPerToken = 32 // more than any ordinary text has
	reader, err := dataset.Open(path, dataset.Options{Format: "txt"})
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for size := 0; size/bytesPerToken < tokens; {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		line, _ := record.Values[0].(string)
		lines, size = append(lines, line), size+len(line)
	}
	return lines, nil
}

// inputsOf gives a classifier each line, and any other model the running text in windows.
func inputsOf(lines []string, tokenizer *runtime.Tokenizer, info runtime.Info, tokens int) (inputs []runtime.Input) {
	if !info.Classifies {
		lines = []string{strings.Join(lines, "\n")}
	}
	for _, line := range lines {
		ids := tokenizer.Encode(line).IDs
		if tokens <= 0 {
			break
		} else if !info.Classifies {
			ids = ids[:min(len(ids), tokens)]
		}
		for window := range slices.Chunk(ids, min(512, info.Context)) {
			inputs, tokens = append(inputs, runtime.Input{IDs: window}), tokens-len(window)
		}
	}
	return inputs
}
