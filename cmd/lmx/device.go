package main

import (
	"github.com/spf13/cobra"

	"lmx/runtime"
)

// addDeviceFlags adds the flags that choose a device. They are checked before the
// command runs.
func addDeviceFlags(cmd *cobra.Command) *runtime.DeviceOptions {
	options := &runtime.DeviceOptions{}
	flags := cmd.Flags()
	flags.StringVar(&options.Name, "device", "auto", "auto, cpu, cuda, cuda:N, several cards as in cuda:0,1, or sim for the PTX simulator")
	flags.StringVar(&options.DType, "dtype", "", "f32, bf16 or f16 (default: bf16 on a GPU; on the CPU, weights as stored)")
	flags.StringVar(&options.Weights, "weights", "", "int8 or int4: less memory and faster decoding, with slightly different results")
	flags.StringVar(&options.Activations, "activations", "", "int8 or bf16: faster prompts and batches on the CPU, with slightly different results; int8 implies --weights int8")
	flags.IntVar(&options.Threads, "threads", 0, "CPU cores to use (default: all)")
	flags.IntVar(&options.BatchTokens, "batch-tokens", 0, "most tokens in one forward pass; changes speed and memory, not results")
	offer(cmd, "device", "auto", "cpu", "cuda", "sim")
	offer(cmd, "dtype", "f32", "bf16", "f16")
	offer(cmd, "weights", "int8", "int4")
	offer(cmd, "activations", "int8", "bf16")
	cmd.PreRunE = func(*cobra.Command, []string) error { return options.Validate() }
	return options
}
