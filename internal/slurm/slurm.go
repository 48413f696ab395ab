// Package slurm runs a job array until each of its tasks has succeeded, through sbatch, squeue and scancel.
//
// It keeps no state but the array's name and a folder that the tasks share, so a later process with the
// same two takes over the jobs of one that died. It needs no accounting database.
package slurm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// call runs one of Slurm's commands. Defaults for squeue and scancel in the environment could hide jobs, so they are dropped.
func call(ctx context.Context, name string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, name, args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SQUEUE_") || strings.HasPrefix(v, "SCANCEL_")
	})
	output, err := command.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s failed: %s", name, bytes.TrimSpace(failure.Stderr))
	} else if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not on the PATH; run this on a machine that submits to Slurm", name)
	}
	return string(output), err
}

func (a *Array) mine() []string {
	return []string{"--name=" + a.Name, "--user=" + strconv.Itoa(os.Getuid())}
}

// live returns the state of each task that is queued or running.
func (a *Array) live(ctx context.Context) (map[int]string, error) {
	output, err := call(ctx, "squeue", append(a.mine(), "--all", "--noheader", "--array", "--format=%K %T")...)
	states := map[int]string{}
	for line := range strings.Lines(output) {
		number, state, _ := strings.Cut(strings.TrimSpace(line), " ")
		if task, err := strconv.Atoi(number); err == nil {
			states[task] = state
		}
	}
	return states, err
}

// The script is the same for every job. What varies reaches it as arguments, so no shell ever parses it.
const script = "#!/bin/sh\nexec \"$@\" \"$SLURM_ARRAY_TASK_ID\"\n"

func (a *Array) submit(ctx context.Context, tasks []int) (id string, err error) {
	if err := a.Prepare(); err != nil {
		return "", err
	}
	if err := os.WriteFile(a.file("job.sh"), []byte(script), 0o600); err != nil {
		return "", err
	}
	numbers := make([]string, len(tasks))
	for i, task := range tasks {
		numbers[i] = strconv.Itoa(task)
	}
	own := []string{"--parsable", "--job-name=" + a.Name, "--array=" + strings.Join(numbers, ","), "--chdir=" + a.Dir, "--output=%a.log", "--open-mode=append"}
	// An interrupt must not come between a job's submission and our knowing of it.
	id, err = call(context.WithoutCancel(ctx), "sbatch", slices.Concat(a.Options, own, []string{a.file("job.sh")}, a.Command)...)
	id, _, _ = strings.Cut(strings.TrimSpace(id), ";")
	return id, err
}
