package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"lmx/dsl"
	"lmx/internal/table"
)

func init() { register(newShowCommand) }

var tableFormats = []string{"table", "jsonl", "csv"}

func newShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show DIR STEP",
		Short: "Print a step's table from a folder of results",
		Long:  "Print a step's table from the folder that apply wrote. STEP may be the name alone, where no other step has it.",
		Example: "  lmx show results/sep metric.detection\n" +
			"  lmx show results/sep generate.answer --columns question,answer.text --limit 10\n" +
			"  lmx show results/sep generate.answer --format jsonl",
		Args: cobra.ExactArgs(2),
	}
	format := cmd.Flags().String("format", "table", "table, jsonl or csv; only table shortens cells, and fits the terminal")
	columns := cmd.Flags().StringSlice("columns", nil, "only these columns, or their fields as in question,answer.text")
	limit := cmd.Flags().Uint("limit", 0, "only the first `N` rows")
	offer(cmd, "format", tableFormats...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !slices.Contains(tableFormats, *format) {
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
		if cmd.Flags().Changed("limit") && *limit < uint(t.Len()) {
			t = t.Select(t.Rows()[:*limit])
		}
		if t, err = chooseColumns(t, *columns); err != nil {
			return wrongCall(err)
		}
		return printTable(cmd, t, *format)
	}
	return cmd
}

func chooseColumns(t *table.Table, names []string) (*table.Table, error) {
	if len(names) == 0 {
		return t, nil
	}
	var chosen []string
	for _, name := range names {
		if name = strings.TrimSpace(name); !slices.Contains(t.Paths(), name) {
			return nil, fmt.Errorf("the table has no column %q; it has %s", name, strings.Join(t.Paths(), ", "))
		} else if !slices.Contains(chosen, name) {
			chosen = append(chosen, name)
		}
	}
	return t.AtPaths(chosen), nil
}

func printTable(cmd *cobra.Command, t *table.Table, format string) error {
	switch out := cmd.OutOrStdout(); format {
	case "jsonl":
		return t.WriteJSONL(out)
	case "csv":
		return t.WriteCSV(out, term.IsTerminal(int(os.Stdout.Fd())))
	}
	leftOut, err := t.WriteText(cmd.OutOrStdout(), lineWidth())
	if len(leftOut) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "There was no room for %s. Choose with --columns.\n", strings.Join(leftOut, ", "))
	}
	return err
}

// lineWidth is $COLUMNS, or else the width of the terminal. It is 0 for a file or a pipe.
func lineWidth() int {
	if width, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil {
		return width
	}
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	return width
}
