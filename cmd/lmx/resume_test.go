//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestKillsChangeNothing(t *testing.T) {
	w, start := newWorkspace(t), time.Now()
	w.finish(w.apply("unbroken"))
	whole, random := time.Since(start), rand.New(rand.NewPCG(1, 2))
	for kills, round := 0, 0; kills < 50; round++ {
		name := fmt.Sprint("broken", round)
		for range 5 {
			command := w.apply(name)
			check(t, command.Start())
			time.Sleep(time.Duration(random.Float64() * float64(whole) * 0.8))
			signal := []os.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGINT}[random.IntN(4)]
			if _ = command.Process.Signal(signal); command.Wait() != nil && signal == syscall.SIGKILL { // it may have finished
				kills++
			}
		}
		w.finish(w.apply(name))
		w.sameResults(name, "unbroken")
	}
}

// A limit on the size of files fails a write part of the way through, as a full disk does.
func TestAFullDiskChangesNothing(t *testing.T) {
	w := newWorkspace(t)
	w.finish(w.apply("unbroken"))
	for _, blocks := range []int{0, 1, 8, 40} {
		command := w.apply("full")
		limited := exec.Command("sh", append([]string{"-c", fmt.Sprintf(`ulimit -f %d; exec "$@"`, blocks), "sh"}, command.Args...)...)
		limited.Dir = command.Dir
		output, _ := limited.CombinedOutput()
		if mentions(t, string(output), "file too large"); limited.ProcessState.ExitCode() != exitFailed {
			t.Errorf("with files of %d blocks, the status is %d", blocks, limited.ProcessState.ExitCode())
		}
	}
	w.finish(w.apply("full"))
	w.sameResults("full", "unbroken")
}

func TestDamagedChunksChangeNothing(t *testing.T) {
	w := newWorkspace(t)
	w.finish(w.apply("unbroken"))
	chunks, err := fs.Glob(os.DirFS(w.dir), "unbroken.cache/*/*/*.chunk")
	check(t, err)
	for i, name := range chunks {
		chunk, err := os.ReadFile(filepath.Join(w.dir, name))
		check(t, err)
		if chunk[len(chunk)/2] ^= 1; i%2 == 0 {
			chunk = chunk[:len(chunk)/3]
		}
		check(t, os.WriteFile(filepath.Join(w.dir, name), chunk, 0o666))
	}
	mentions(t, w.finish(w.apply("mended", "--cache", "unbroken.cache")), "is damaged; its rows will be computed again")
	w.sameResults("mended", "unbroken")
}

func TestTwoRunsShareACache(t *testing.T) {
	w := newWorkspace(t)
	w.finish(w.apply("alone"))
	first := w.apply("first", "--cache", "shared")
	check(t, first.Start())
	w.finish(w.apply("second", "--cache", "shared"))
	check(t, first.Wait())
	w.sameResults("first", "alone")
	w.sameResults("second", "alone")
}
