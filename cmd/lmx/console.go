package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"lmx/dsl"
)

func init() { register(newConsoleCommand) }

func newConsoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console FILE",
		Short: "Evaluate expressions against an experiment's results",
		Long: "Read an expression from each line, and print its value. It may refer to any block or output of the spec.\n" +
			"Results come from the cache, so give the variables and the device of the run.",
		Example:           `  echo 'mean(rows(generate.answer)[*].answer.tokens)' | lmx console experiments/sep.hcl`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSpec,
	}
	options := addRunFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		typed, failed := term.IsTerminal(int(os.Stdin.Fd())), false
		console := dsl.Console{
			In: interruptible(cmd.Context(), cmd.InOrStdin()), Out: cmd.OutOrStdout(),
			Prompt: func() {
				if typed {
					fmt.Fprint(cmd.ErrOrStderr(), "> ")
				}
			},
			Failed: func(err error) {
				failed = true
				printError(cmd.ErrOrStderr(), err)
			},
		}
		if err := console.Run(cmd.Context(), args[0], options()); err != nil || typed || !failed {
			return specError(err)
		}
		return errors.New("not every line could be evaluated")
	}
	return cmd
}

// interruptible is a reader that stops waiting for the user when ctx ends.
func interruptible(ctx context.Context, in io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	return r
}
