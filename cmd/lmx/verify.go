package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"lmx/runtime"
	"lmx/verify"
)

func init() { register(newVerifyCommand) }

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify --model M [--reference F | --text F]",
		Short: "Compare a model's logits and states with transformers', or a precision with the exact model",
		Long: "Run a model on a reference's tokens, in one pass and token by token, and compare its logits and states with\n" +
			"those that transformers gave. If they differ, name the first layer that does.\n\n" +
			"With --text, measure instead how far --weights or --activations move the predictions for that text.",
		Args: cobra.NoArgs,
	}
	source, options := addModelFlag(cmd), addDeviceFlags(cmd)
	cmd.Flag("dtype").Usage = "f32, bf16 or f16 (default: f32)"
	path := cmd.Flags().String("reference", "", "the file `F` that verify/python/make_reference.py wrote (default: reference.safetensors in the model's folder, or a built-in one)")
	textPath := cmd.Flags().String("text", "", "a text file `F`, on which to compare the precision with the exact model")
	tokens := cmd.Flags().Int("tokens", 2048, "how many of the text's tokens to compare")
	addCacheFlag(cmd.Flags(), new(string))
	cmd.MarkFlagsMutuallyExclusive("reference", "text")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *textPath != "" {
			return verifyPrecision(cmd, *source, *options, *textPath, *tokens)
		}
		reference, err := openReference(*source, *path)
		if err != nil {
			return err
		}
		precision := verify.Half
		if options.DType = cmp.Or(options.DType, "f32"); options.DType == "f32" {
			precision = verify.Full
		}
		return withModel(cmd, *source, *options, func(_ *runtime.Checkpoint, device *runtime.Device, model *runtime.Model) error {
			checks, err := verify.Compare(cmd.Context(), model, reference, precision)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			fmt.Fprintf(out, "device: %s\ndtype: %s\n", device.Name(), options.DType)
			for _, check := range checks {
				verdict := "ok"
				if !check.Passed {
					verdict, err = "FAILED", errors.New("the model does not match the reference")
					if !options.Precision().IsExact() {
						err = fmt.Errorf("%w; to see how far %v are from exact, use --text FILE", err, options.Precision())
					}
				}
				fmt.Fprintf(out, "%s: %s: %s\n", check.Name, verdict, check.Detail)
			}
			if launches := device.Stats().KernelLaunches; launches > 0 {
				fmt.Fprintf(out, "kernel launches: %d\n", launches)
			}
			return err
		})
	}
	return cmd
}

func openReference(source, path string) (*verify.Reference, error) {
	if path != "" {
		return verify.ReadReference(path)
	}
	reference, err := verify.FindReference(source)
	return reference, wrongCall(err)
}
