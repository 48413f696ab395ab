package driver

import (
	"bytes"
	"strings"
	"testing"
)

// checkCopies holds every Driver to the same rules for memory.
func checkCopies(t *testing.T, d Driver) {
	before := d.Properties().FreeMemory
	address := alloc(t, d, 8)
	check(t, d.Upload(address, []byte{1, 2, 3, 4, 5, 6, 7, 8}))
	check(t, d.Zero(address+2, 3))
	check(t, d.Upload(address+7, []byte{9}))
	got := download(t, d, address+1, 7)
	if want := []byte{2, 0, 0, 0, 6, 7, 9}; !bytes.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if free := d.Properties().FreeMemory; free != before-8 {
		t.Errorf("%d bytes are free, want %d", free, before-8)
	}

	check(t, d.Upload(address+8, nil))
	check(t, d.Download(nil, address+8))
	check(t, d.Zero(address+8, 0))
	wantError(t, d.Upload(address+2, got))
	wantError(t, d.Download(got, address+2))
	wantError(t, d.Zero(address, 9))
	wantError(t, d.Zero(address, -1))
	_, err := d.Alloc(0)
	wantError(t, err, "0 bytes")

	check(t, d.Free(address))
	wantError(t, d.Free(address))
	if free := d.Properties().FreeMemory; free != before {
		t.Errorf("%d bytes are free, want %d again", free, before)
	}
}

// checkGraph records launches, whose effect ran reports.
func checkGraph(t *testing.T, d Driver, launches []Launch, ran func() bool) {
	graph, err := d.Record(launches)
	check(t, err)
	clear(launches[0].Args)
	if ran() {
		t.Error("recording a graph ran it")
	}
	if check(t, d.Replay(graph)); !ran() {
		t.Error("replaying a graph did not run it")
	}
	check(t, d.Forget(graph))
	wantError(t, d.Replay(graph), "forgotten")
}

func download(t *testing.T, d Driver, address uint64, bytes int) []byte {
	t.Helper()
	data := make([]byte, bytes)
	check(t, d.Download(data, address))
	check(t, d.Synchronize())
	return data
}

func checkClose(t *testing.T, d Driver) {
	check(t, d.Close())
	check(t, d.Close())
	_, err := d.Alloc(1)
	wantError(t, err, "closed")
	wantError(t, d.Synchronize(), "closed")
}

func alloc(t *testing.T, d Driver, bytes int) uint64 {
	t.Helper()
	address, err := d.Alloc(bytes)
	check(t, err)
	return address
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}
