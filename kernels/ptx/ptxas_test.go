package ptx

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"lmx/kernels"
)

func allVariants(t *testing.T) map[string]Kernel {
	all := map[string]Kernel{}
	for _, compute := range []kernels.DType{kernels.BF16, kernels.F16, kernels.F32} {
		for _, k := range Variants(compute) {
			if other, taken := all[k.Name()]; taken && other != k {
				t.Fatalf("%+v and %+v are both called %s", k, other, k.Name())
			}
			all[k.Name()] = k
		}
	}
	return all
}

func TestEveryVariantRenders(t *testing.T) {
	for name, k := range allVariants(t) {
		source, err := Render(k)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(source, ".entry "+name+"(") {
			t.Errorf("%s has no entry of that name", name)
		}
		if at := strings.IndexFunc(source, func(r rune) bool { return r > unicode.MaxASCII }); at >= 0 {
			t.Errorf("%s is not ASCII, which a driver refuses: %.20q", name, source[at:])
		}
		if k.SharedBytes() > 99<<10 {
			t.Errorf("%s needs %d bytes of shared memory, more than sm_86 has", name, k.SharedBytes())
		}
	}
}

var frame = regexp.MustCompile(`(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads`)

func TestAssemblesWithoutSpills(t *testing.T) {
	ptxas, err := exec.LookPath("ptxas")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("ptxas is not on the PATH")
	}
	if err != nil {
		t.Fatal(err)
	}
	for name, k := range allVariants(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, err := Render(k)
			if err != nil {
				t.Fatal(err)
			}
			path := filepath.Join(t.TempDir(), name+".ptx")
			if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
				t.Fatal(err)
			}
			for _, arch := range []string{"sm_80", "sm_90"} {
				report, err := exec.Command(ptxas, "--verbose", "--warning-as-error", "-arch", arch, "-o", path+".cubin", path).CombinedOutput()
				frames := frame.FindAllStringSubmatch(string(report), -1)
				if err != nil || len(frames) == 0 {
					t.Fatalf("%s: %v\n%s", arch, err, report)
				}
				for _, bytes := range frames {
					if bytes[1] != "0" || bytes[2] != "0" || bytes[3] != "0" {
						t.Errorf("%s: %s", arch, bytes[0])
					}
				}
			}
		})
	}
}
