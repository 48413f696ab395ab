package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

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
		Example: "  lmx apply experiments/sep.hcl --var limit=24",
		Args:    cobra.ExactArgs(1),
	}
	options := addVariableFlags(cmd)
	cmd.Flags().StringVar(&options.OutDir, "out", "", "`folder` for the results (default: results/NAME for NAME.hcl)")
	cmd.Flags().StringVar(&options.CacheDir, "cache", "", "`folder` for computed rows (default: $LMX_CACHE, or lmx in the user's cache folder)")
	device := addDeviceFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Device, options.Progress = *device, cmd.ErrOrStderr()
		result, err := dsl.Apply(cmd.Context(), args[0], *options)
		if err != nil {
			return specError(err)
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "Report:", progress.Printable(filepath.Join(result.Dir, "report.html")))
		for _, output := range result.Outputs {
			if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s = %s\n", output.Name, table.JSON(output.Value)); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func addVariableFlags(cmd *cobra.Command) *dsl.Options {
	options := &dsl.Options{Vars: map[string]string{}}
	cmd.Flags().Var(variableFlag(options.Vars), "var", "set a variable; may be repeated")
	cmd.Flags().StringArrayVar(&options.VarFiles, "var-file", nil, "set variables from an HCL `file`; may be repeated")
	return options
}

// variableFlag differs from pflag's maps in leaving commas and quotes alone.
type variableFlag map[string]string

func (v variableFlag) Type() string   { return "NAME=VALUE" }
func (v variableFlag) String() string { return "" }

func (v variableFlag) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("write NAME=VALUE")
	}
	v[strings.TrimSpace(name)] = value
	return nil
}

func specError(err error) error {
	if errors.Is(err, dsl.ErrSpec) {
		return wrongCall(err)
	}
	return err
}
