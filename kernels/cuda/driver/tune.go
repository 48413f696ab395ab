package driver

import (
	"os"
	"strconv"
	"strings"
)

var Tune = func() map[string]int {
	m := map[string]int{"ahead": 16}
	for _, f := range strings.Fields(os.Getenv("LMX_TUNE")) {
		k, v, _ := strings.Cut(f, "=")
		m[k], _ = strconv.Atoi(v)
	}
	return m
}()
