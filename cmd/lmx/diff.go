package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"lmx/dsl"
	"lmx/internal/progress"
)

func init() { register(newDiffCommand) }

func newDiffCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "diff A B",
		Short:             "Compare two folders of results",
		Long:              "Print each setting, output and table in which two runs differ, with A's value and then B's.",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			differences, err := dsl.Diff(args[0], args[1])
			if err != nil {
				return wrongCall(err)
			}
			if len(differences) == 0 {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "The runs have the same settings, outputs and tables.")
			}
			for _, d := range differences {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), progress.Printable(d.Name+": "+cmp.Or(d.A, "(none)")+" → "+cmp.Or(d.B, "(none)")))
			}
			return err
		},
	}
}
