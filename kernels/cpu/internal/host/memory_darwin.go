package host

import "golang.org/x/sys/unix"

// PreferHugePages asks for large pages, where the system has them.
func PreferHugePages([]byte) {}

// AvailableMemory is the share of memory that the kernel counts as free or reclaimable.
func AvailableMemory() (int64, error) {
	total, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return 0, err
	}
	percent, err := unix.SysctlUint32("kern.memorystatus_level")
	return int64(total) / 100 * int64(percent), err
}
