package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lmx/cmd/lmx/internal/bench"
	"lmx/kernels/cpu"
	"lmx/runtime"
)

func init() { register(newBenchCommand) }

type benchReport struct {
	Device string `json:"device"`
	bench.Results
	WeightBytes int64 `json:"weight_bytes"`
	// Without the experts that one token does not go to.
	ActiveWeightBytes int64 `json:"active_weight_bytes"`
	// What this machine's CPU can do at most; left out on a GPU.
	LimitFlopsPerS float64 `json:"limit_flops_per_s,omitempty"`
	LimitBytesPerS float64 `json:"limit_bytes_per_s,omitempty"`
}

type sweepReport struct {
	Device string `json:"device"`
	bench.Sampling
	Sweep bench.Sweep `json:"sweep"`
}

func newBenchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench --model M",
		Short: "Time prefill, decoding and sampling",
		Long:  "Time a model on fixed workloads of random tokens. Each rate is the best of the rounds.",
		Args:  cobra.NoArgs,
	}
	source, options := addModelFlag(cmd), addDeviceFlags(cmd)
	addCacheFlag(cmd.Flags(), new(string))
	asJSON := cmd.Flags().Bool("json", false, "print the results as JSON")
	rounds := cmd.Flags().Int("rounds", 3, "how many times to run each workload")
	works := cmd.Flags().StringSlice("only", bench.UsualWorks, "time only these `workloads`, with commas between them; long is a prompt of 8,000 tokens")
	sweep := cmd.Flags().Int("sweep", 0, "instead, time a layer × strength sweep over this many prompts, sampling and steering")
	cmd.MarkFlagsMutuallyExclusive("only", "sweep")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *rounds < 1 {
			return wrongCall(errors.New("--rounds must be at least 1"))
		}
		if i := slices.IndexFunc(*works, func(work string) bool { return !slices.Contains(bench.Works, work) }); i >= 0 {
			return wrongCall(fmt.Errorf("--only cannot be %q; use any of %s", (*works)[i], strings.Join(bench.Works, ",")))
		}
		if cmd.Flags().Changed("sweep") && (*sweep < 1 || *sweep > bench.MaxSweepPrompts) {
			return wrongCall(fmt.Errorf("--sweep must be from 1 to %d", bench.MaxSweepPrompts))
		}
		return withModel(cmd, *source, *options, func(checkpoint *runtime.Checkpoint, device *runtime.Device, model *runtime.Model) error {
			if *sweep > 0 {
				return benchSweep(cmd, checkpoint, model, sweepReport{Device: device.Name()}, *sweep, *rounds, *asJSON)
			}
			results, err := bench.Run(cmd.Context(), device, model, *rounds, *works)
			if err != nil {
				return err
			}
			memory := checkpoint.Memory(device)
			report := benchReport{Device: device.Name(), Results: results, WeightBytes: memory.Weights, ActiveWeightBytes: memory.ActiveWeights}
			if device.Stats().KernelLaunches == 0 {
				report.LimitFlopsPerS, report.LimitBytesPerS = cpu.MeasureLimits(options.Threads)
			}
			if *asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
			}
			report.print(cmd.OutOrStdout())
			return nil
		})
	}
	return cmd
}

func benchSweep(cmd *cobra.Command, checkpoint *runtime.Checkpoint, model *runtime.Model, report sweepReport, prompts, rounds int, asJSON bool) error {
	tokenizer, err := checkpoint.Tokenizer(cmd.Context())
	if err != nil {
		return err
	}
	if report.Sweep, report.Sampling, err = bench.RunSweep(cmd.Context(), model, tokenizer, prompts, rounds); err != nil {
		return err
	}
	if asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
	}
	line, s := benchLines(cmd.OutOrStdout()), report.Sweep
	line("device", "%s", report.Device)
	line("sweep", "%.3g s for %d prompts × %d layers × %d strengths", s.Seconds, len(s.Prompts), len(s.Directions), len(s.Strengths))
	line("sampling stage", "%.3g s a question", report.SamplingSPerQuestion)
	line("steering every layer", "%+.1f%%", 100*report.SteeringOverhead)
	return nil
}

func benchLines(out io.Writer) func(name, format string, args ...any) {
	return func(name, format string, args ...any) {
		fmt.Fprintf(out, "%-22s %s\n", name, fmt.Sprintf(format, args...))
	}
}

func (r benchReport) print(out io.Writer) {
	line := func(name, format string, value float64, more ...any) {
		if value != 0 {
			benchLines(out)(name, format, append([]any{value}, more...)...)
		}
	}
	benchLines(out)("device", "%s", r.Device)
	line("prefill", "%.0f tokens/s", r.PrefillTokensPerS)
	line(fmt.Sprintf("prefill of %d", bench.LongPrefillTokens), "%.0f tokens/s", r.LongPrefillTokensPerS)
	line(fmt.Sprintf("prefill of %d", bench.LongPromptTokens), "%.0f tokens/s", r.LongPromptTokensPerS)
	line("decode, one stream", "%.1f tokens/s, reading %.1f GB/s of weights", r.DecodeTokensPerS, r.DecodeTokensPerS*float64(r.ActiveWeightBytes)/1e9)
	line(fmt.Sprintf("decode, %d streams", bench.Streams), "%.0f tokens/s", r.BatchDecodeTokensPerS)
	line("sampling stage", "%.3g s a question", r.SamplingSPerQuestion)
	line("capturing every layer", "%+.1f%%", 100*r.CaptureOverhead)
	line("steering every layer", "%+.1f%%", 100*r.SteeringOverhead)
	line("this machine's limits", "%.0f GFLOP/s, %.1f GB/s", r.LimitFlopsPerS/1e9, r.LimitBytesPerS/1e9)
}
