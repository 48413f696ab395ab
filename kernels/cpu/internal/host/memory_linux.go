package host

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// PreferHugePages asks for large pages, where the system has them.
func PreferHugePages(data []byte) {
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // only a hint, which some kernels lack
}

// AvailableMemory is how many bytes the process can still take.
func AvailableMemory() (int64, error) { return availableIn(os.DirFS("/")) }

// A cgroupFiles names where one version of control groups keeps its figures for memory.
type cgroupFiles struct {
	controller, root, limit, usage string
	cached                         [2]string // in memory.stat: what the kernel can reclaim
}

var cgroupVersions = []cgroupFiles{
	{"", "sys/fs/cgroup", "memory.max", "memory.current", [2]string{"active_file", "inactive_file"}},
	{"memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", [2]string{"total_active_file", "total_inactive_file"}},
}

// availableIn is the least of what the machine has, and what this process's control group and
// each one above it still allow.
func availableIn(root fs.FS) (int64, error) {
	kibibytes, ok := readNumber(root, "proc/meminfo", "MemAvailable:")
	if !ok {
		return 0, errors.New("/proc/meminfo has no MemAvailable")
	}
	available := kibibytes << 10
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // absent without control groups
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		for _, files := range cgroupVersions {
			if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), files.controller) {
				available = files.narrow(root, path.Join("/", fields[2]), available)
			}
		}
	}
	return available, nil
}

func (c cgroupFiles) narrow(root fs.FS, group string, available int64) int64 {
	dir := path.Join(c.root, group)
	if limit, ok := readNumber(root, path.Join(dir, c.limit), ""); ok {
		used, _ := readNumber(root, path.Join(dir, c.usage), "")
		for _, key := range c.cached {
			cached, _ := readNumber(root, path.Join(dir, "memory.stat"), key)
			used -= cached
		}
		available = min(available, max(0, limit-max(0, used)))
	}
	if group == "/" {
		return available
	}
	return c.narrow(root, path.Dir(group), available)
}

// readNumber reads the number that follows a key in a file, or with no key, that begins it.
func readNumber(root fs.FS, name, key string) (int64, bool) {
	text, err := fs.ReadFile(root, name)
	words := append([]string{""}, strings.Fields(string(text))...)
	at := slices.Index(words, key) + 1
	if err != nil || at == 0 || at == len(words) {
		return 0, false
	}
	number, err := strconv.ParseInt(words[at], 10, 64)
	return number, err == nil
}
