package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"lmx/dsl"
)

func init() { register(newShardCommand) }

// addExecutorFlags returns what reads them: nil for a local run.
func addExecutorFlags(cmd *cobra.Command) func() (*dsl.Slurm, error) {
	slurm, flags := &dsl.Slurm{}, cmd.Flags()
	executor := flags.String("executor", "local", "where models run: local or slurm")
	offer(cmd, "executor", "local", "slurm")
	flags.StringVar(&slurm.Partition, "partition", "", "the Slurm partition to submit to")
	flags.StringVar(&slurm.GPUs, "gpus", "", "GPUs for each Slurm job, such as 1 or h100:1")
	flags.StringVar(&slurm.Time, "time", "", "each Slurm job's time limit, such as 2:00:00")
	flags.IntVar(&slurm.Shards, "shards", 0, "the most Slurm jobs that share a step's rows (default: the spec's, or 8)")
	return func() (_ *dsl.Slurm, err error) {
		switch {
		case *executor == "slurm":
			slurm.Command, err = os.Executable()
			return slurm, err
		case *executor != "local":
			return nil, wrongCall(fmt.Errorf("--executor is local or slurm, not %q", *executor))
		case *slurm != dsl.Slurm{}:
			return nil, wrongCall(errors.New("--partition, --gpus, --time and --shards need --executor slurm"))
		}
		return nil, nil
	}
}

func newShardCommand() *cobra.Command {
	return &cobra.Command{
		Use: "shard DIR NUMBER", Short: "Run one of the jobs that apply submits to Slurm", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			number, err := strconv.Atoi(args[1])
			if err != nil {
				return wrongCall(err)
			}
			return dsl.RunShard(cmd.Context(), args[0], number, cmd.ErrOrStderr())
		},
	}
}
