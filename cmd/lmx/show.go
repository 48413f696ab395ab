package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"lmx/dsl"
	"lmx/internal/table"
)

func init() { register(newShowCommand) }

var tableFormats = map[string]func(*table.Table, io.Writer) error{
	"table": (*table.Table).WriteText,
	"jsonl": (*table.Table).WriteJSONL,
	"csv": func(t *table.Table, w io.Writer) error {
		return t.WriteCSV(w, term.IsTerminal(int(os.Stdout.Fd())))
	},
}

func newShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show DIR STEP",
		Short:   "Print a step's table from a folder of results",
		Long:    "Print a step's table from the folder that apply wrote. STEP may be the name alone, where no other step has it.",
		Example: "  lmx show results/sep metric.detection\n  lmx show results/sep generate.answer --format jsonl",
		Args:    cobra.ExactArgs(2),
	}
	format := cmd.Flags().String("format", "table", "table, jsonl or csv; only table shortens cells")
	offer(cmd, "format", "table", "jsonl", "csv")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		write := tableFormats[*format]
		if write == nil {
			return wrongCall(fmt.Errorf("--format is table, jsonl or csv, not %q", *format))
		}
		path, err := dsl.TablePath(args[0], args[1])
		if err != nil {
			return wrongCall(err)
		}
		t, err := table.ReadParquet(path)
		if err != nil {
			return err
		}
		return write(t, cmd.OutOrStdout())
	}
	return cmd
}
