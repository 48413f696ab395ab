//go:build unix

package runtime_test

import (
	"encoding/json"
	"os"
	"syscall"
	"testing"
	"time"

	"lmx/runtime"
)

// BenchmarkTraining is lmx's side of verify/python/time_training.py, which writes the file that
// LMX_BENCH_TRAINING names. It replaces that with each step's loss, and the time of each but the first.
func BenchmarkTraining(b *testing.B) {
	path := os.Getenv("LMX_BENCH_TRAINING")
	if path == "" {
		b.Skip("run it with make bench-train")
	}
	var job struct {
		trainingCase
		Device runtime.DeviceOptions
	}
	check(b, json.Unmarshal(must(os.ReadFile(path))(b), &job))
	device := must(runtime.OpenDevice(job.Device))(b)
	defer device.Close()
	var result struct{ Seconds, CPUSeconds, Losses []float64 }
	var last time.Time
	var lastCPU time.Duration
	job.Training.Progress = func(done, _ int) {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		cpu := time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		if done > 1 {
			result.CPUSeconds = append(result.CPUSeconds, (cpu - lastCPU).Seconds())
			result.Seconds = append(result.Seconds, time.Since(last).Seconds())
		}
		last, lastCPU = time.Now(), cpu
	}
	checkpoint := must(runtime.OpenCheckpoint(b.Context(), job.Model, runtime.CheckpointOptions{}))(b)
	for _, step := range must(checkpoint.Train(b.Context(), device, b.TempDir(), job.Examples, job.Training))(b).History {
		result.Losses = append(result.Losses, step.Loss)
	}
	check(b, os.WriteFile(path, must(json.Marshal(result))(b), 0o666))
}
