package progress

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Unit is the plural name of what a task counts, such as "pairs".
type Unit string

// Common units. Bytes are shown in KiB, MiB and GiB.
const (
	Rows  Unit = "rows"
	Bytes Unit = "bytes"
)

// Amount words a quantity, to three digits.
func (u Unit) Amount(n float64) string {
	if u != Bytes && n == 1 {
		return "1 " + strings.TrimSuffix(string(u), "s")
	}
	if u != Bytes {
		return digits(n) + " " + string(u)
	}
	prefixes := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for n >= 1024 && len(prefixes) > 1 {
		n, prefixes = n/1024, prefixes[1:]
	}
	return digits(n) + " " + prefixes[0]
}

func digits(n float64) string {
	if n >= 99.5 {
		return strconv.FormatFloat(n, 'f', 0, 64)
	}
	return strconv.FormatFloat(n, 'g', 3, 64)
}

// A status is a task's counts at one moment.
type status struct {
	unit    Unit
	total   int64 // 0 or less if unknown
	worked  int64
	reused  int64
	elapsed time.Duration
}

func (s status) count() string {
	done := float64(s.worked + s.reused)
	switch {
	case s.total <= 0 || s.worked+s.reused == s.total:
		return s.unit.Amount(done)
	case s.unit == Bytes:
		return s.unit.Amount(done) + " of " + s.unit.Amount(float64(s.total))
	}
	return digits(done) + " of " + s.unit.Amount(float64(s.total))
}

// rate is per second. Reused work took no time, so it does not count.
func (s status) rate() float64 {
	if s.elapsed <= 0 {
		return 0
	}
	return float64(s.worked) / s.elapsed.Seconds()
}

func (s status) running() string {
	text := s.count()
	if s.rate() == 0 {
		return text
	}
	text += ", " + s.unit.Amount(s.rate()) + "/s"
	if left := s.total - s.worked - s.reused; left > 0 {
		seconds := min(float64(left)/s.rate(), 1e9)
		text += fmt.Sprintf(", %v left", time.Duration(seconds+0.5)*time.Second)
	}
	return text
}

func (s status) finished() string {
	if s.worked == 0 && s.reused > 0 {
		return s.count() + ", cached"
	}
	precision := 100 * time.Millisecond
	if s.elapsed < time.Second {
		precision = time.Millisecond
	}
	text := fmt.Sprintf("%s in %v", s.count(), s.elapsed.Round(precision))
	if s.elapsed >= time.Second && s.worked > 0 {
		text += ", " + s.unit.Amount(s.rate()) + "/s"
	}
	if s.reused > 0 {
		text += ", " + s.unit.Amount(float64(s.reused)) + " cached"
	}
	return text
}
