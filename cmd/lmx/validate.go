package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lmx/dsl"
	"lmx/internal/progress"
)

func init() { register(newValidateCommand) }

func newValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "validate FILE",
		Short:             "Check an experiment without running it",
		Long:              "Check an experiment against its datasets and its models' configs. No weights are downloaded or loaded.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSpec,
	}
	options := addSpecFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Progress = cmd.ErrOrStderr()
		if err := dsl.Validate(cmd.Context(), args[0], *options); err != nil {
			return specError(err)
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), progress.Printable(args[0]), "is valid.")
		return err
	}
	return cmd
}
