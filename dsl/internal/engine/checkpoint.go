package engine

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"lmx/dsl/internal/step"
	"lmx/internal/store"
)

const (
	checkpointsFolder = "checkpoints"
	// checkpointMark says that lmx wrote a folder, and from what.
	checkpointMark   = "lmx_checkpoint.json"
	checkpointFormat = 1
)

// writeCheckpoint leaves a folder that is up to date. One that an earlier run
// wrote is replaced once its successor is whole, and any other is an error.
func writeCheckpoint(dir string, c *step.Checkpoint) error {
	mark := indented(struct {
		Format int       `json:"format"`
		Key    store.Key `json:"key"`
	}{checkpointFormat, c.Key})
	previous, err := os.ReadFile(filepath.Join(dir, checkpointMark))
	if bytes.Equal(previous, mark) {
		return nil
	}
	if entries, _ := os.ReadDir(dir); err != nil && len(entries) > 0 {
		return fmt.Errorf("%s holds files that lmx did not write; move them, or use another --out", dir)
	}
	staging := store.TemporaryBeside(dir)
	if err := os.MkdirAll(staging, 0o777); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	fresh := filepath.Join(staging, "checkpoint")
	if err := c.Write(fresh); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(fresh, checkpointMark), mark, 0o666); err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(fresh, dir)
}
