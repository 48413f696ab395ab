package runtime_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"testing"
	"time"

	"lmx/runtime"
)

func TestEachPrecisionHasItsOwnNumerics(t *testing.T) {
	t.Setenv("LMX_CPU", "go") // which has them all
	seen := map[string]bool{}
	for _, p := range []runtime.Precision{{}, {Weights: "int8"}, {Weights: "int4"}, {Activations: "int8"}, {Weights: "int4", Activations: "int8"}, {Activations: "bf16"}} {
		r := open(t, fixtures+"llama", runtime.DeviceOptions{Weights: p.Weights, Activations: p.Activations})
		for _, mark := range []string{r.device.Numerics(), fmt.Sprint(r.forward(counting(5)).Logits)} {
			if seen[mark] {
				t.Errorf("%v is like an earlier precision: %.80s", p, mark)
			}
			seen[mark] = true
		}
	}
}

func TestAPrecisionThatTheProcessorLacksIsRefusedByName(t *testing.T) {
	t.Setenv("LMX_CPU", map[bool]string{true: "avx2", false: "neon"}[goruntime.GOARCH == "amd64"])
	_, err := runtime.OpenDevice(runtime.DeviceOptions{Name: "cpu", Activations: "bf16"})
	wantError(t, err, "bf16 activations need a processor with AVX-512 BF16")
	r := openFixture(t, "llama")
	wantError(t, must(r.checkpoint.WithPrecision(runtime.Precision{Activations: "bf16"}))(t).CheckMemory(r.device), "bf16 activations need")
}

func TestConvertedWeightsAreKeptAndRepaired(t *testing.T) {
	for _, options := range []runtime.DeviceOptions{{Weights: "int4"}, {Activations: "int8"}, {Name: "sim", Weights: "int4", DType: "f32"}} {
		r, folder := open(t, fixtures+"qwen3-moe", options), t.TempDir()
		want := r.forward(counting(4)).Logits
		loadFrom := func(folder, when string) {
			again := r
			r.checkpoint.KeepConverted(folder)
			again.Model = must(r.checkpoint.Load(t.Context(), r.device))(t)
			if !slices.Equal(again.forward(counting(4)).Logits, want) {
				t.Errorf("%s: the logits differ %s", r.device.Name(), when)
			}
			check(t, again.Close())
		}
		loadFrom(folder, "after converting")
		files, longAgo := must(filepath.Glob(folder+"/*"))(t), time.Unix(1e9, 0)
		flipped := must(os.ReadFile(files[0]))(t)
		flipped[40] ^= 1
		check(t, errors.Join(os.WriteFile(files[0], flipped, 0o666), os.Truncate(files[1], 100), os.Truncate(files[2], 0)))
		for _, file := range files {
			check(t, os.Chtimes(file, longAgo, longAgo))
		}
		loadFrom(folder, "after damage")
		for i, file := range files {
			if isKept := must(os.Stat(file))(t).ModTime().Equal(longAgo); isKept != (i > 2) {
				t.Errorf("%s: file %d of %d is kept: %t", r.device.Name(), i, len(files), isKept)
			}
		}
		loadFrom(filepath.Join(files[0], "under a file"), "in a folder that cannot be written")
	}
}
