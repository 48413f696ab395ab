package step

import (
	"testing"
	"time"

	"lmx/internal/store"
)

func TestAPaidRecordReachesTheDiskThoughNoOtherFollows(t *testing.T) {
	dir, key := t.TempDir(), store.KeyOf("reply")
	open := func() *store.Bucket {
		cache, err := store.Open(dir, nil)
		if err != nil {
			t.Fatal(err)
		}
		bucket, err := cache.Bucket(key)
		if err != nil {
			t.Fatal(err)
		}
		return bucket
	}
	put, finish := commitPromptly(open())
	if err := put(key, store.Record{[]byte("yes")}); err != nil {
		t.Fatal(err)
	}
	found := false
	for start := time.Now(); !found && time.Since(start) < 20*time.Second; time.Sleep(100 * time.Millisecond) {
		_, found = open().Get(key)
	}
	if err := finish(); err != nil || !found {
		t.Errorf("another process found it: %v; error: %v", found, err)
	}
}
