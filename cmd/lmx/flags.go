package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lmx/dsl"
)

// addRunFlags adds the flags that decide a spec's results, and where they are cached.
func addRunFlags(cmd *cobra.Command) func() dsl.Options {
	options, device := addSpecFlags(cmd), addDeviceFlags(cmd)
	return func() dsl.Options {
		options.Device, options.Progress = *device, cmd.ErrOrStderr()
		return *options
	}
}

func addCacheFlag(flags *pflag.FlagSet, dir *string) {
	flags.StringVar(dir, "cache", "", "`folder` for computed rows and downloaded datasets (default: $LMX_CACHE, or lmx in the user's cache folder)")
}

func addTargetFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("target", nil, "only this `step`, such as generate.answer, and what it needs; may be repeated")
}

var completeSpec = cobra.FixedCompletions([]string{"hcl"}, cobra.ShellCompDirectiveFilterFileExt)

func offer(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// addSpecFlags adds the flags that reading a spec and its datasets needs.
func addSpecFlags(cmd *cobra.Command) *dsl.Options {
	options := &dsl.Options{Vars: map[string]string{}}
	cmd.Flags().Var(variableFlag(options.Vars), "var", "set a variable; may be repeated")
	cmd.Flags().StringArrayVar(&options.VarFiles, "var-file", nil, "set variables from an HCL `file`; may be repeated")
	addCacheFlag(cmd.Flags(), &options.CacheDir)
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
