package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func readScript(t *testing.T) string {
	script, err := os.ReadFile("run.sh")
	if err != nil {
		t.Fatal(err)
	}
	return string(script)
}

func TestLimitsComeToUnderEightMinutes(t *testing.T) {
	const grace, cardQuery = 2, 10
	total := cardQuery + grace
	list := regexp.MustCompile(`(?m)^stages=.*`).FindString(readScript(t))
	limits := regexp.MustCompile(`\d+`).FindAllString(list, -1)
	for _, limit := range limits {
		seconds, _ := strconv.Atoi(limit)
		total += seconds + grace
	}
	if len(limits) == 0 || total >= 8*60 {
		t.Errorf("%q comes to %d s", list, total)
	}
}

// The tools are stand-ins, so that each way for a stage to end can be seen. `make gpu-check GPU_CHECK_DEVICE=sim` runs the real ones.
func TestScriptGoesOnAndReportsEachStage(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a folder")
	writeFiles(t, dir, map[string]string{
		"run.sh":            strings.Replace(readScript(t), "bench:40", "bench:1", 1),
		"models/good/x":     "",
		"models/on-cpu/x":   "",
		"nvidia-smi":        "#!/bin/sh\necho '0, Some Card, 580.1, 1 MiB'",
		"compute-sanitizer": "#!/bin/sh\n[ $2 = racecheck ] && echo 'Error: Device not supported'; exit 1",
		"gpucheck":          "#!/bin/sh\ncase $* in weights*) mkdir \"$4\";; *'-dtype f16') echo 'f16 is wrong'; exit 1;; esac",
		"lmx": `#!/bin/sh
			case $* in
			*models/good*) echo 'kernel launches: 7';;
			*models/on-cpu*) echo 'kernel launches: 0';;
			bench*) sleep 60;;
			esac`,
	})
	if err := exec.Command("gzip", filepath.Join(dir, "lmx")).Run(); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(filepath.Join(dir, "run.sh"))
	command.Env = append(os.Environ(), "OUT="+filepath.Join(dir, "out"), "PYTHON=absent-python", "PATH="+dir+":"+os.Getenv("PATH"))
	if output, err := command.CombinedOutput(); command.ProcessState.ExitCode() != 1 {
		t.Fatalf("%v\n%s", err, output)
	}
	report, err := os.ReadFile(filepath.Join(dir, "out", "gpu-check.txt"))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`Some Card, 580.1`,
		`kernels +FAILED`, `f16 is wrong`,
		`models +FAILED`, `models/good, bf16: passed`, `FAILED models/on-cpu, f32`,
		`experiment +FAILED`,
		`memcheck +FAILED`,
		`racecheck +skipped .* does not support this device`,
		`weights +passed`,
		`bench +FAILED .* stopped at its limit of 1 s`,
		`pytorch +skipped .* absent-python is missing`,
		`1 passed, 5 failed, 2 skipped`,
	} {
		if !regexp.MustCompile(want).Match(report) {
			t.Errorf("the report lacks %q", want)
		}
	}
	if t.Failed() {
		t.Log(string(report))
	}
}
