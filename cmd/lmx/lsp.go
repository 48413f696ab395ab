package main

import (
	"io"

	"github.com/spf13/cobra"

	"lmx/dsl"
)

func init() { register(newLSPCommand) }

func newLSPCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lsp",
		Short: "Serve an editor with diagnostics, completion and the manual",
		Long:  "Speak the Language Server Protocol on standard input and output. It downloads nothing, and reads no weights.",
		Args:  cobra.NoArgs,
	}
	cache := new(string)
	addCacheFlag(cmd.Flags(), cache)
	cmd.Flags().Bool("stdio", true, "some editors add this; there is no other transport")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return dsl.ServeEditor(cmd.Context(), struct {
			io.ReadCloser
			io.Writer
		}{stdin(cmd), cmd.OutOrStdout()}, *cache)
	}
	return cmd
}
