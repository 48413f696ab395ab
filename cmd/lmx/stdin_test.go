package main

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func commandReading(ctx context.Context, in io.Reader) *cobra.Command {
	cmd := newTokenizeCommand()
	cmd.SetContext(ctx)
	cmd.SetIn(in)
	return cmd
}

func TestStandardInputFollowsAByteOrderMark(t *testing.T) {
	for saved, want := range map[string]string{
		"": "", "é\xff": "é\xff", "\xef\xbb\xbfé\n": "é\n", "\xff\xfe\xe9\x00\n\x00": "é\n", "\xfe\xff\x00\xe9": "é",
	} {
		if got, err := io.ReadAll(stdin(commandReading(t.Context(), strings.NewReader(saved)))); string(got) != want || err != nil {
			t.Errorf("%q: got %q (error: %v), want %q", saved, got, err, want)
		}
	}
}

func TestAShortLineIsReadAtOnce(t *testing.T) {
	terminal, keyboard := io.Pipe()
	defer keyboard.Close()
	line := stdin(commandReading(t.Context(), io.MultiReader(strings.NewReader("1\n"), terminal)))
	if _, err := io.ReadFull(line, make([]byte, 2)); err != nil {
		t.Error(err)
	}
}

func TestTokenizeStopsWaitingAtAnInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	terminal, keyboard := io.Pipe()
	defer keyboard.Close()
	go func() {
		_, _ = io.WriteString(keyboard, "\n") // returns once the command is reading
		interrupt()
	}()
	cmd := commandReading(ctx, terminal)
	cmd.SetArgs([]string{"--model", "../../verify/testdata/models/llama"})
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	if err := cmd.Execute(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
