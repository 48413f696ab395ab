package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"lmx/kernels/cuda"
	"lmx/kernels/cuda/driver"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheScriptsLimitsAndSwitchesAreRight(t *testing.T) {
	const cardQuery, graces = 10, 4
	window, _ := strconv.Atoi(regexp.MustCompile(`(?m)^window=(\d+)`).FindStringSubmatch(readFile(t, "run.sh"))[1])
	if window+cardQuery+graces >= 600 {
		t.Errorf("a stage and its retries have %d s", window)
	}
	t.Setenv(driver.Switches, regexp.MustCompile(`(?m)^switches=\((.*)\)`).FindStringSubmatch(readFile(t, "run.sh"))[1])
	if _, err := cuda.SwitchedOff(); err != nil {
		t.Error(err)
	}
	manual := readFile(t, "../../docs/reference/gpu.md")
	for stage := range strings.FieldsSeq(regexp.MustCompile(`(?m)^stages=\((.*)\)`).FindStringSubmatch(readFile(t, "stages.sh"))[1]) {
		name, limit, _ := strings.Cut(stage, ":")
		if seconds, err := strconv.Atoi(limit); err != nil || seconds > window {
			t.Errorf("%s does not fit in %d s", stage, window)
		}
		if row := "| `" + name + "` | " + limit + " s |"; !strings.Contains(manual, row) {
			t.Errorf("the manual lacks the row %q", row)
		}
	}
}

// script prepares a run whose tools are stand-ins, so that each way for a stage to end can be seen. edits are pairs
// of old and new text for the scripts. `make gpu-check GPU_CHECK_DEVICE=sim` runs the real tools.
func script(t *testing.T, tools map[string]string, edits []string, args ...string) *exec.Cmd {
	dir, edit := filepath.Join(t.TempDir(), "a folder"), strings.NewReplacer(edits...).Replace
	files := map[string]string{"run.sh": edit(readFile(t, "run.sh")), "stages.sh": edit(readFile(t, "stages.sh")), "models/good/x": "", "models/on-cpu/x": ""}
	for _, name := range []string{"lmx", "gpucheck", "nvidia-smi", "compute-sanitizer", "python"} {
		files[name] = "#!/bin/bash\n" + tools[name]
	}
	writeFiles(t, dir, files)
	if err := exec.Command("gzip", filepath.Join(dir, "lmx")).Run(); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(filepath.Join(dir, "run.sh"), args...)
	command.Dir = t.TempDir()
	command.Env = append(os.Environ(), "OUT=", "LMX_CUDA_OFF=", "PYTHON=python", "PATH="+dir+":"+os.Getenv("PATH"))
	return command
}

func checkRun(t *testing.T, command *exec.Cmd, status int, name string, patterns ...string) {
	t.Helper()
	if output, err := command.CombinedOutput(); command.ProcessState.ExitCode() != status {
		t.Fatalf("%v, want status %d\n%s", err, status, output)
	}
	report := readFile(t, filepath.Join(command.Dir, name))
	for _, want := range patterns {
		if !regexp.MustCompile(want).MatchString(report) {
			t.Errorf("the report lacks %q:\n%s", want, report)
		}
	}
}

const makesWeights = `[[ $1 != weights ]] || mkdir "${@: -1}"` + "\n"

func TestScriptGoesOnAndReportsEachStage(t *testing.T) {
	tools := map[string]string{
		"nvidia-smi":        "echo '0, Some Card, 580.1, 1 MiB'",
		"compute-sanitizer": "[[ $2 == racecheck ]] && echo 'Error: Device not supported'; exit 1",
		"python":            "exit 1",
		"gpucheck":          makesWeights + `[[ $* != kernels*f16 || $LMX_CUDA_OFF == *overlap* ]] || { echo 'f16 is wrong'; exit 1; }`,
		"lmx":               `case $* in *models/good*) echo 'kernel launches: 7';; *models/on-cpu*) echo 'kernel launches: 0';; esac`,
	}
	checkRun(t, script(t, tools, nil), 1, "gpu-check.txt",
		`Some Card, 580.1`,
		`kernels +FAILED.*\n  without wgmma +FAILED.*\n  without overlap +passed.*\n  without graphs +FAILED.*\n  without all +passed`, `f16 is wrong`,
		`models +FAILED`, `good, bf16: passed`, `FAILED on-cpu, f32`,
		`experiment +FAILED`,
		`large +passed.*\nmemcheck +FAILED`,
		`racecheck +skipped .* does not support this device`,
		`logits +skipped .* python is missing`,
		`2 passed, 4 failed, 0 timed out, 6 skipped`,
	)
}

func TestATimeoutIsToldFromAFailure(t *testing.T) {
	edits := []string{"large:180", "large:1", "window=570", "window=2"}
	checkRun(t, script(t, map[string]string{"gpucheck": "sleep 60"}, edits, "cuda", "large"), 3, "gpu-check-large.txt",
		`large +TIMEOUT .* stopped at its limit of 1 s`, `no time is left; run LMX_CUDA_OFF=graphs run.sh cuda large`, `0 failed, 1 timed out`)
	edits[1] = "large:2"
	checkRun(t, script(t, map[string]string{"gpucheck": "echo FAILED; sleep 60"}, edits, "cuda", "large"), 1, "gpu-check-large.txt",
		`large +FAILED .* stopped at its limit`)
}

func TestAStageAloneMakesItsWeights(t *testing.T) {
	tools := map[string]string{
		"gpucheck": makesWeights, "nvidia-smi": "echo 24000",
		"lmx": `[[ $1 != verify || -d $3 ]] && echo 'kernel launches: 7'`,
	}
	checkRun(t, script(t, tools, nil, "cuda:1", "logits", "compiled-batch"), 0, "gpu-check-logits-compiled-batch.txt",
		`llama, bf16: passed`, `f32 was not tried`, `compiled-batch +skipped .* needs a card of 40 GB`)
}

func TestHalfALimitOnTheHostFailsTheNullRun(t *testing.T) {
	spin := `[[ $* != large*bf16 ]] || { ulimit -t 1; (while :; do :; done); true; }`
	checkRun(t, script(t, map[string]string{"gpucheck": spin}, []string{"large:180", "large:2"}, "null", "kernels", "large"), 1, "gpu-check-kernels-large.txt",
		`kernels +passed .* 0% of its limit`, `large +FAILED .* 50% of its limit of 2 s`)
}

func TestOutputShowsAtOnceAndSurvivesAnInterrupt(t *testing.T) {
	command := script(t, map[string]string{"gpucheck": "echo first result; sleep 60"}, nil, "cuda", "large")
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if lines.Text() == "first result" {
			_ = command.Process.Signal(syscall.SIGTERM) // the report shows whether it arrived
		}
	}
	err = command.Wait()
	if report := readFile(t, filepath.Join(command.Dir, "gpu-check-large.txt")); err == nil || !strings.HasSuffix(report, "Interrupted.\n\n== large ==\nfirst result\n") {
		t.Errorf("got %v:\n%s", err, report)
	}
}
