package host

import (
	"testing"
	"testing/fstest"
)

func TestAvailableMemoryHonoursControlGroups(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no groups": {nil, 8192},
		"no limit":  {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, 8192},
		"limit on a parent": {map[string]string{
			"proc/self/cgroup":                  "0::/job/step\n",
			"sys/fs/cgroup/job/step/memory.max": "max\n",
			"sys/fs/cgroup/job/memory.max":      "5000\n",
			"sys/fs/cgroup/job/memory.current":  "3000\n",
			"sys/fs/cgroup/job/memory.stat":     "anon 2300\ninactive_file 500\nactive_file 200\n",
		}, 2700},
		"version 1 in a container": {map[string]string{
			"proc/self/cgroup":                           "5:cpu,cpuacct:/x\n4:memory:/docker/abc\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "4000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "1000\n",
		}, 3000},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 16 kB\nMemAvailable:    8 kB\n")}}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got, err := availableIn(root); got != c.want || err != nil {
			t.Errorf("%s: got %d, %v, want %d", name, got, err, c.want)
		}
	}
}
