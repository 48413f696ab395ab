package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"lmx/internal/progress"
	"lmx/internal/store"
)

func init() { register(newCacheCommand) }

func newCacheCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cache",
		Short: "List or prune the cache",
		Long:  "List what the cache holds, by the step that last used it. Models are in the Hugging Face cache, which this leaves alone.",
		Args:  cobra.NoArgs,
		RunE:  listCache,
	}
	addCacheFlag(cmd.PersistentFlags(), new(string))
	cmd.AddCommand(&cobra.Command{Use: "list", Short: "List what the cache holds", Args: cobra.NoArgs, RunE: listCache}, newPruneCommand())
	return cmd
}

func cacheEntries(cmd *cobra.Command) (dir string, entries []store.Entry, err error) {
	if dir, err = store.Locate(cmd.Flag("cache").Value.String()); err == nil {
		entries, err = store.Entries(dir)
	}
	return dir, entries, err
}

func totalBytes(entries []store.Entry) (total int64) {
	for _, e := range entries {
		total += e.Bytes
	}
	return total
}

func listCache(cmd *cobra.Command, _ []string) error {
	dir, entries, err := cacheEntries(cmd)
	if err != nil {
		return err
	}
	var groups []store.Entry
	places := map[store.User]int{}
	for _, e := range slices.Backward(entries) {
		if _, seen := places[e.User]; !seen {
			places[e.User], groups = len(groups), append(groups, store.Entry{User: e.User, LastUsed: e.LastUsed})
		}
		groups[places[e.User]].Bytes += e.Bytes
	}
	slices.SortFunc(groups, func(a, b store.Entry) int {
		return cmp.Or(cmp.Compare(a.Spec, b.Spec), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Step, b.Step))
	})
	out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	if len(groups) > 0 {
		fmt.Fprintln(out, "SPEC\tSTEP\tSIZE\tLAST USED")
	}
	for _, g := range groups {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", progress.Printable(cmp.Or(g.Spec, "-")), progress.Printable(cmp.Or(g.Step, "(downloads and others)")),
			progress.Bytes.Amount(float64(g.Bytes)), g.LastUsed.Format("2006-01-02 15:04"))
	}
	fmt.Fprintf(out, "%s holds %s.\n", progress.Printable(dir), progress.Bytes.Amount(float64(totalBytes(entries))))
	return out.Flush()
}

func newPruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prune",
		Short:   "Delete from the cache",
		Long:    "Delete what any of the flags picks. It is computed or downloaded again when it is next needed, trained models included.",
		Example: "  lmx cache prune --days 30\n  lmx cache prune --keep-gib 20 --dry-run",
		Args:    cobra.NoArgs,
	}
	days := cmd.Flags().Float64("days", 0, "what has not been used for this many days")
	keep := cmd.Flags().Float64("keep-gib", 0, "what has been unused longest, until this many GiB are left")
	spec := cmd.Flags().String("spec", "", "what was last used by the spec with this file `name`")
	all := cmd.Flags().Bool("all", false, "everything")
	dryRun := cmd.Flags().Bool("dry-run", false, "only say how much would be deleted")
	cmd.MarkFlagsOneRequired("days", "keep-gib", "spec", "all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !(*days >= 0 && *keep >= 0) {
			return wrongCall(errors.New("--days and --keep-gib must be at least 0"))
		}
		_, entries, err := cacheEntries(cmd)
		if err != nil {
			return err
		}
		var kept, pruned []store.Entry
		for _, e := range entries {
			if *all || *spec != "" && e.Spec == filepath.Base(*spec) || cmd.Flags().Changed("days") && time.Since(e.LastUsed).Hours() >= 24**days {
				pruned = append(pruned, e)
			} else {
				kept = append(kept, e)
			}
		}
		for left := totalBytes(kept); cmd.Flags().Changed("keep-gib") && float64(left) > *keep*(1<<30); kept = kept[1:] {
			pruned, left = append(pruned, kept[0]), left-kept[0].Bytes
		}
		verb := "Would delete"
		if !*dryRun {
			verb = "Deleted"
			for _, e := range pruned {
				if err := e.Remove(); err != nil {
					return err
				}
			}
			for _, e := range kept {
				e.Sweep()
			}
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s %s, leaving %s.\n", verb, progress.Bytes.Amount(float64(totalBytes(pruned))), progress.Bytes.Amount(float64(totalBytes(kept))))
		return err
	}
	return cmd
}
