package main

import (
	"errors"
	"fmt"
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
			In: stdin(cmd), Out: cmd.OutOrStdout(),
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
