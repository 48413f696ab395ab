package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"lmx/dsl/internal/step"
	"lmx/internal/atomicfile"
	"lmx/internal/hub"
	"lmx/internal/slurm"
	"lmx/internal/store"

	"lmx/dsl/internal/graph"
)

// Slurm has the settings that override a spec's slurm block.
type Slurm struct {
	Command, Partition, GPUs, Time string
	Shards                         int
}

// A cluster runs a walk's models.
type cluster struct {
	Slurm
	*walk
	options []string
	retries int
	spent   step.Device // what the shards add up to
}

func (c *cluster) configure(w *walk) {
	args := w.slurm
	if c.walk = w; args == nil {
		args = (&step.Call{}).Decode(&step.Body{Schema: graph.SlurmSchema})
	}
	c.Shards, c.retries = cmp.Or(c.Shards, args.Int("shards")), args.Int("retries")
	c.options = []string{"--nodes=1", "--ntasks=1"}
	for _, option := range []struct{ name, value, none string }{
		{"--partition=", cmp.Or(c.Partition, args.String("partition")), ""},
		{"--gres=gpu:", cmp.Or(c.GPUs, args.String("gpus"), "0"), "0"},
		{"--time=", cmp.Or(c.Time, args.String("time")), ""},
		{"--cpus-per-task=", strconv.Itoa(args.Int("cpus")), "0"},
		{"--mem=", args.String("memory"), ""},
	} {
		if option.value != option.none {
			c.options = append(c.options, option.name+option.value)
		}
	}
	c.options = append(c.options, args.Strings("options")...)
}

// device asks a compute node what it computes with, since that is part of every result's key. The answer is kept for later runs.
func (c *cluster) device(ctx context.Context) (step.Device, error) {
	if c.spent.Numerics != "" {
		return c.spent, nil
	}
	dir, err := c.deviceFolder()
	if err != nil {
		return c.spent, err
	}
	devices, err := c.runArray(ctx, "Asking a node for its device", dir, shardJob{Shards: 1})
	if err == nil {
		c.spent = devices[0]
		c.session.Display.Printf("Device: %s, on Slurm", c.spent.Name)
	}
	return c.spent, err
}

func (c *cluster) deviceFolder() (string, error) {
	program, err := store.Digest(c.Command)
	if err != nil {
		return "", err
	}
	return c.folder(store.KeyOf(program, c.options, c.session.Device))
}

func (c *cluster) folder(key store.Key) (string, error) {
	return filepath.Abs(filepath.Join(c.session.CacheDir, store.JobsFolder, key.String()[:32]))
}

// evaluate has the cluster fill the cache with what a node lacks. Whatever the shards leave is done by one more job.
func (c *cluster) evaluate(ctx context.Context, n *graph.Node) error {
	for attempt := 0; ; attempt++ {
		err := c.walk.evaluate(ctx, n, false)
		uncached, ok := errors.AsType[*step.Uncached](err)
		if !ok {
			return err
		}
		if attempt == 2 {
			return fmt.Errorf("its jobs finished, but their results are not in %s; check that the compute nodes share this folder, the models and the data", c.session.CacheDir)
		}
		shards := 1
		if n.Schema.ByRow && attempt == 0 {
			shards = max(1, min(c.Shards, uncached.Missing))
		}
		if err := c.compute(ctx, n, shards); err != nil {
			return err
		}
	}
}

func (c *cluster) compute(ctx context.Context, n *graph.Node, shards int) error {
	job := shardJob{Request: c.Request, Step: n.Address(), Numerics: c.spent.Numerics}
	var err error
	if job.WorkingDir, err = os.Getwd(); err != nil {
		return err
	}
	dir, err := c.folder(store.KeyOf(job))
	if err != nil {
		return err
	}
	// The jobs of a run that died keep their shares.
	if earlier, err := readJob(dir); err == nil {
		shards = earlier.Shards
	}
	job.Shards = shards
	devices, err := c.runArray(ctx, n.Address(), dir, job)
	if err != nil {
		return err
	}
	for _, device := range devices {
		if device.Numerics != job.Numerics {
			memory, err := c.deviceFolder()
			return errors.Join(fmt.Errorf("a shard ran on %s, and earlier ones on %s, which may give other bits; "+
				"choose one kind of node with the partition, the gpus or a --constraint among the options", device.Name, c.spent.Name),
				err, os.RemoveAll(memory), os.RemoveAll(dir))
		}
		c.spent.TokensComputed += device.TokensComputed
		c.spent.KernelLaunches += device.KernelLaunches
	}
	cache, err := c.session.Store()
	if err != nil {
		return err
	}
	return errors.Join(cache.Refresh(), os.RemoveAll(dir))
}

func (c *cluster) runArray(ctx context.Context, title, dir string, job shardJob) ([]step.Device, error) {
	job.Format, job.CacheDir, job.Device = jobFormat, c.session.CacheDir, c.session.Device
	job.Versions, job.Environment = c.session.Versions, hub.OfflineEnvironment()
	array := &slurm.Array{
		Title: title, Dir: dir, Tasks: job.Shards, Command: []string{c.Command, "shard", dir},
		Options: c.options, Retries: c.retries, Display: c.session.Display,
		Prepare: func() error {
			// A variable may hold a password, so the folder is the user's alone.
			if err := errors.Join(os.MkdirAll(filepath.Dir(dir), 0o777), os.MkdirAll(dir, 0o700)); err != nil {
				return err
			}
			return atomicfile.WriteBytes(filepath.Join(dir, jobFile), indented(job))
		},
	}
	results, err := array.Run(ctx)
	devices := make([]step.Device, len(results))
	for i := 0; i < len(results) && err == nil; i++ {
		err = json.Unmarshal(results[i], &devices[i])
	}
	return devices, err
}
