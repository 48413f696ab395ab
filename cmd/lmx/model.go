package main

import (
	"errors"

	"github.com/spf13/cobra"

	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/runtime"
)

// addModelFlag adds the --model that commands about one model require.
func addModelFlag(cmd *cobra.Command) *string {
	source := cmd.Flags().String("model", "", "the model `M`, as a folder or a Hugging Face name")
	cobra.CheckErr(cmd.MarkFlagRequired("model"))
	return source
}

// withCheckpoint opens a checkpoint, and shows its downloads for as long as use runs.
func withCheckpoint(cmd *cobra.Command, source string, use func(*runtime.Checkpoint, *progress.Display) error) error {
	display := progress.New(cmd.ErrOrStderr())
	defer display.Close()
	checkpoint, err := runtime.OpenCheckpoint(cmd.Context(), source, runtime.CheckpointOptions{Progress: display.Downloads(), Warn: display.Warn})
	if err != nil {
		return err
	}
	return use(checkpoint, display)
}

// withDevice opens a checkpoint and a device for it.
func withDevice(cmd *cobra.Command, source string, options runtime.DeviceOptions, use func(*runtime.Checkpoint, *runtime.Device) error) error {
	return withCheckpoint(cmd, source, func(checkpoint *runtime.Checkpoint, display *progress.Display) error {
		device, err := runtime.OpenDevice(options)
		if err != nil {
			return err
		}
		if device.Reason() != "" {
			display.Printf("Device: %s; %s", device.Name(), device.Reason())
		} else if options.Name != "cpu" { // a GPU's name lists the features in use
			display.Printf("Device: %s", device.Name())
		}
		for _, warning := range device.Warnings() {
			display.Printf("Warning: %s", warning)
		}
		return errors.Join(use(checkpoint, device), device.Close())
	})
}

// withModel loads a checkpoint on a device.
func withModel(cmd *cobra.Command, source string, options runtime.DeviceOptions, use func(*runtime.Checkpoint, *runtime.Device, *runtime.Model) error) error {
	return withDevice(cmd, source, options, func(checkpoint *runtime.Checkpoint, device *runtime.Device) error {
		model, err := loadModel(cmd, checkpoint, device)
		if err != nil {
			return err
		}
		return errors.Join(use(checkpoint, device, model), model.Close())
	})
}

func loadModel(cmd *cobra.Command, checkpoint *runtime.Checkpoint, device *runtime.Device) (*runtime.Model, error) {
	err := checkpoint.CheckMemory(device)
	if err == nil && checkpoint.Precision(device).IsQuantized() {
		err = keepConverted(cmd, checkpoint)
	}
	if err != nil {
		return nil, err
	}
	return checkpoint.Load(cmd.Context(), device)
}

func keepConverted(cmd *cobra.Command, checkpoint *runtime.Checkpoint) error {
	dir, err := store.Locate(cmd.Flag("cache").Value.String())
	if err != nil {
		return err
	}
	paths, err := checkpoint.Files(cmd.Context())
	if err != nil {
		return err
	}
	cache, err := store.Open(dir, func(string) {}) // a damaged digest is only made again
	if err != nil {
		return err
	}
	cache.User = store.User{Step: "lmx " + cmd.Name()}
	digests, err := cache.FileDigests(paths)
	checkpoint.KeepConverted(cache.ConvertedFolder(digests))
	return errors.Join(err, cache.Close())
}
