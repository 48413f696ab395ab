package dsl

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"

	"lmx/dsl/internal/engine"
	"lmx/dsl/internal/graph"
	"lmx/internal/progress"
)

// Slurm makes Apply submit each step that runs a model as a job array. The compute nodes must see the
// working folder, the cache, the models and Command at the same paths. Settings that are given
// override those of the spec's slurm block.
type Slurm struct {
	// Command is the lmx program that the jobs run. By default it is found on the PATH.
	Command               string
	Partition, GPUs, Time string
	Shards                int
}

func (s *Slurm) resolve() (_ *engine.Slurm, err error) {
	if s == nil {
		return nil, nil
	}
	if s.Shards < 0 || s.Shards > graph.MaxShards {
		return nil, fmt.Errorf("%w: there can be 1 to %d shards, not %d", ErrSpec, graph.MaxShards, s.Shards)
	}
	resolved := engine.Slurm(*s)
	if resolved.Command, err = exec.LookPath(cmp.Or(s.Command, "lmx")); err == nil {
		resolved.Command, err = filepath.Abs(resolved.Command)
	}
	return &resolved, err
}

// RunShard is what such a job does, as `lmx shard DIR NUMBER`. It changes the process's working folder and environment.
func RunShard(ctx context.Context, dir string, number int, log io.Writer) error {
	display := progress.New(log)
	defer display.Close()
	return engine.RunShard(ctx, dir, number, display)
}
