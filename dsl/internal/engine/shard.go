package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"lmx/dsl/internal/step"
	"lmx/internal/atomicfile"
	"lmx/internal/progress"
	"lmx/internal/slurm"
	"lmx/runtime"

	"lmx/dsl/internal/graph"
)

const (
	jobFile   = "job.json"
	jobFormat = 1
)

// A shardJob tells the tasks of a Slurm array what to compute. With no Step, they only describe their device.
type shardJob struct {
	Format     int
	Request    graph.Request
	WorkingDir string
	CacheDir   string
	Device     runtime.DeviceOptions
	Numerics   string
	Step       string
	Shards     int
	// With these a task reads the models and data that the submitter did, whatever sbatch exports and without the network.
	Versions, Environment map[string]string
}

func readJob(dir string) (job shardJob, err error) {
	text, err := os.ReadFile(filepath.Join(dir, jobFile))
	if err == nil {
		err = json.Unmarshal(text, &job)
	}
	if err == nil && job.Format != jobFormat {
		err = fmt.Errorf("%s has format %d, and this lmx reads format %d", dir, job.Format, jobFormat)
	}
	return job, err
}

// RunShard is one task of the job in dir. It changes the process's working folder and environment.
func RunShard(ctx context.Context, dir string, shard int, display *progress.Display) (err error) {
	job, err := readJob(dir)
	if err != nil {
		return err
	}
	session := step.NewSession(step.Options{CacheDir: job.CacheDir, Device: job.Device, Display: display})
	defer func() { err = errors.Join(err, session.Close()) }()
	device, err := session.DescribeDevice(ctx)
	if err == nil && device.Numerics == job.Numerics {
		err = job.run(ctx, session, shard)
	}
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(slurm.ResultFile(dir, shard), indented(session.UsedDevice()))
}

// run takes the steps before the job's own from the cache.
func (job shardJob) run(ctx context.Context, session *step.Session, shard int) error {
	if err := os.Chdir(job.WorkingDir); err != nil {
		return err
	}
	for name, value := range job.Environment {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	maps.Copy(session.Versions, job.Versions)
	s, err := Load(ctx, job.Request)
	if err == nil {
		err = s.Target([]string{job.Step})
	}
	if err != nil {
		return err
	}
	w, err := s.check(ctx, session)
	if err != nil {
		return err
	}
	own := s.ByAddress[job.Step]
	for _, n := range w.Nodes {
		if n == own {
			w.shard = step.Shard{Index: shard, Count: job.Shards}
		}
		if w.states[n].pending {
			if err := w.evaluate(ctx, n, false); err != nil {
				return w.Explain(n, err)
			}
		}
		if n == own {
			break
		}
	}
	return nil
}
