// Command lmx runs language-model experiments that are declared in HCL.
//
// Results go to standard output, and progress and diagnostics to standard
// error. The exit status is 0 when done, 1 for a failed run or check, and 2 for
// a wrong call or spec.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"lmx/internal/progress"
)

const (
	exitFailed    = 1
	exitWrongCall = 2
)

var subcommands []func() *cobra.Command

// register adds a subcommand. Each one's file calls it from init.
func register(newCommand func() *cobra.Command) {
	subcommands = append(subcommands, newCommand)
}

type wrongCallError struct{ error }

func (e wrongCallError) Unwrap() error { return e.error }

// wrongCall marks err, which may be nil, as a mistake in the call or the spec.
func wrongCall(err error) error {
	if err == nil {
		return nil
	}
	return wrongCallError{err}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first interrupt lets finished rows reach the cache; a second one kills.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stderr))
}

func run(ctx context.Context, args []string, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "lmx",
		Short:         "Run language-model experiments that are declared in HCL",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// Whatever fails before a command starts is cobra refusing the call.
	started := false
	for _, newCommand := range subcommands {
		command := newCommand()
		for _, c := range append(command.Commands(), command) {
			body := c.RunE
			c.RunE = func(c *cobra.Command, args []string) error {
				started = true
				return body(c, args)
			}
		}
		root.AddCommand(command)
	}
	root.SetArgs(args)
	root.SetErr(stderr)

	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "Interrupted. Run the same command again to go on.")
		return exitFailed
	}
	printError(stderr, err)
	if !started {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", command.CommandPath())
		return exitWrongCall
	}
	if errors.As(err, new(wrongCallError)) {
		return exitWrongCall
	}
	return exitFailed
}

// printError keeps a message's lines, but no other control character: errors
// quote files and models' text.
func printError(w io.Writer, err error) {
	message := progress.PrintableLines(err.Error())
	fmt.Fprintln(w, "Error:", strings.TrimRight(strings.TrimPrefix(message, "Error: "), "\n"))
}
