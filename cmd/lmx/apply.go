package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"lmx/dsl"
	"lmx/internal/progress"
	"lmx/internal/table"
)

func init() { register(newApplyCommand) }

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Run an experiment, and write its results",
		Long: "Run an experiment, print its outputs, and write its report, tables and plots to a folder.\n" +
			"Rows that were computed before come from the cache.",
		Example:           "  lmx apply experiments/sep.hcl --var limit=24",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSpec,
	}
	flagged, targets, executor := addRunFlags(cmd), addTargetFlag(cmd), addExecutorFlags(cmd)
	out := cmd.Flags().String("out", "", "`folder` for the results (default: results/NAME for NAME.hcl, or with --target results/NAME.partial)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		options := flagged()
		options.OutDir, options.Targets = *out, *targets
		if options.Slurm, err = executor(); err != nil {
			return err
		}
		result, err := dsl.Apply(cmd.Context(), args[0], options)
		if result == nil {
			return specError(err)
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "Report:", progress.Printable(filepath.Join(result.Dir, "report.html")))
		for _, output := range result.Outputs {
			if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s = %s\n", output.Name, table.JSON(output.Value)); err != nil {
				return err
			}
		}
		return err
	}
	return cmd
}

func specError(err error) error {
	if errors.Is(err, dsl.ErrSpec) {
		return wrongCall(err)
	}
	return err
}
