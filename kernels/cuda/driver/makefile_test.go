//go:build linux

package driver

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestMakeFindsHeader(t *testing.T) {
	if _, err := exec.LookPath("make"); err != nil {
		t.Skip("needs make")
	}
	toolkit, conda, empty := filepath.Join(t.TempDir(), "my cuda"), t.TempDir(), t.TempDir()
	toolkitInclude, condaInclude := toolkit+"/include", conda+"/targets/x86_64-linux/include"
	for _, dir := range []string{toolkitInclude, condaInclude} {
		check(t, os.MkdirAll(dir, 0o777))
		check(t, os.WriteFile(dir+"/cuda.h", nil, 0o666))
	}
	shim, err := filepath.Abs("shim")
	check(t, err)
	on := func(include string) string { return `cuda|"-I` + shim + `" "-I` + include + `" -O2 -g` }

	for name, c := range map[string]struct{ home, cgo, argument, want string }{
		"CUDA_HOME first": {toolkit, "1", "show", on(toolkitInclude)},
		"then conda":      {empty, "1", "show", on(condaInclude)},
		"no C compiler":   {toolkit, "0", "show", "|"},
		"turned off":      {toolkit, "1", "CUDA_INCLUDE=", "|"},
	} {
		command := exec.Command("make", "-s", "-f", "cuda.mk", "-f", "-", c.argument)
		command.Stdin = strings.NewReader(`show: ; @printf '%s|%s' '$(GO_TAGS)' "$$CGO_CFLAGS"`)
		command.Env = append(os.Environ(), "CUDA_HOME="+c.home, "CONDA_PREFIX="+conda, "CGO_ENABLED="+c.cgo,
			"CGO_CFLAGS=", "GO_TAGS=", "CUDA_INCLUDE=", "MAKEFLAGS=")
		if got, err := command.CombinedOutput(); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v, want %s", name, got, err, c.want)
		}
	}
}
