package safetensors

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestReleaseDropsPages(t *testing.T) {
	const kibibytes = 8 << 10
	data := bytes.Repeat([]byte{7}, kibibytes<<10)
	path := save(t, t.TempDir(), "big", encode(t, map[string]Tensor{"w": {U8, []int{len(data)}, data}}, nil))
	resident := func() (kibibytes int) {
		maps, err := os.ReadFile("/proc/self/smaps")
		check(t, err)
		_, mapping, _ := strings.Cut(string(maps), path)
		_, rss, _ := strings.Cut(mapping, "Rss:")
		_, err = fmt.Sscan(rss, &kibibytes)
		check(t, err)
		return kibibytes
	}
	f := open(t, path)
	w, _ := f.Tensor("w")
	for range 2 {
		if !bytes.Equal(w.Data, data) {
			t.Fatal("the tensor's bytes changed")
		}
		before := resident()
		f.Release("w")
		f.Release("absent")
		if after := resident(); before < kibibytes || after > kibibytes/8 {
			t.Errorf("%d KiB were resident before, and %d after", before, after)
		}
	}
}
