package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"lmx/dsl"
	"lmx/internal/progress"
)

func init() { register(newPlanCommand) }

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan FILE",
		Short: "Show what apply would do, and what it would cost",
		Long: "Show each step as cached, partly done or to run, and why. The estimates come from a rehearsal on made-up\n" +
			"results, which downloads no weights and sends no requests. A small model that is on disk gives a sample of real\n" +
			"answers, for their lengths. Those of any other are supposed to run to their longest, so its estimates err high.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSpec,
	}
	flagged, targets := addRunFlags(cmd), addTargetFlag(cmd)
	out := cmd.Flags().String("out", "", "the `folder` of the last run's results, to say what has changed since (default: as for apply)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options := flagged()
		options.OutDir, options.Targets = *out, *targets
		steps, err := dsl.Plan(cmd.Context(), args[0], options)
		if err != nil {
			return specError(err)
		}
		return printPlan(cmd.OutOrStdout(), steps)
	}
	return cmd
}

func printPlan(w io.Writer, steps []dsl.PlannedStep) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	bytes := func(n int64) string {
		if n == 0 {
			return "-"
		}
		return progress.Bytes.Amount(float64(n))
	}
	asksHosted := slices.ContainsFunc(steps, func(s dsl.PlannedStep) bool { return s.Requests > 0 })
	requests := func(cell string) string { // the column is there only if it has something to say
		if !asksHosted {
			return ""
		}
		return cell + "\t"
	}
	line := func(s dsl.PlannedStep) {
		costs := requests("?") + "?\t?\t?\t?"
		sent := requests("-")
		if s.Requests > 0 {
			sent = requests(strconv.Itoa(s.Requests))
		}
		tokens, duration := "-", "-"
		if s.Tokens > 0 {
			tokens = strconv.FormatInt(s.Tokens, 10)
		}
		if s.Tokens > 0 || s.Time >= time.Second {
			duration = max(s.Time.Round(time.Second), time.Second).String()
		}
		if s.Estimated {
			costs = sent + fmt.Sprintf("%s\t%s\t%s\t%s", tokens, duration, bytes(s.MemoryBytes), bytes(s.DiskBytes))
		}
		results := bytes(s.ResultBytes)
		if !s.Estimated && s.ResultBytes == 0 {
			results = "?"
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\t%s\n", progress.Printable(s.Step), s.State, costs, results, bytes(s.DownloadBytes), progress.Printable(s.Why))
	}
	fmt.Fprintln(out, "STEP\tSTATE\t"+requests("REQUESTS")+"TOKENS\tTIME\tMEMORY\tCACHE\tRESULTS\tDOWNLOAD\tWHY")
	total := dsl.PlannedStep{Step: "total", Estimated: true}
	for _, s := range steps {
		line(s)
		total.Tokens, total.Time, total.MemoryBytes = total.Tokens+s.Tokens, total.Time+s.Time, max(total.MemoryBytes, s.MemoryBytes)
		total.DiskBytes, total.DownloadBytes = total.DiskBytes+s.DiskBytes, total.DownloadBytes+s.DownloadBytes
		total.ResultBytes, total.Requests = total.ResultBytes+s.ResultBytes, total.Requests+s.Requests
		if !s.Estimated {
			total.Why = "without the steps marked ?"
		}
	}
	line(total)
	if disk := total.DiskBytes + total.ResultBytes + total.DownloadBytes; disk > 0 {
		fmt.Fprintf(out, "\nThe run needs about %s of free disk.\n", bytes(disk))
	}
	if total.Tokens > 0 || asksHosted {
		fmt.Fprintln(out, "Answers are supposed to run to their longest, unless their model is small and already on disk.")
	}
	return out.Flush()
}
