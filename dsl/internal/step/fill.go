package step

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"lmx/internal/mapped"
	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/internal/table"
)

// window is the most items computed in one call. It is enough to fill any
// batch, and bounds the memory that their requests take.
const window = 4096

// Work is a set of items whose results are kept in the store, one by one.
type Work struct {
	// Bucket covers what all the items depend on, and Keys what each one does.
	Bucket store.Key
	Keys   []store.Key
	// Name and Unit label the progress bar. The default name is the step's.
	Name string
	Unit progress.Unit
	// Quiet work is too brief for a progress bar.
	Quiet bool
	// OnDevice work needs a model. Work that only Prepares for that is done even in a rehearsal.
	OnDevice, Prepares bool
	// Paid work is done by a server, for money. Its records are committed promptly, and kept wherever their rows move.
	Paid bool
	// Kind, if set, lets a rehearsal do work that needs no device: one item's record then stands for all of its kind.
	Kind func(item int) any
	// Compute calls put once for each of items, in any order but not concurrently.
	Compute func(items []int, put func(item int, record store.Record) error) error
}

// Fill returns a record for each key, computing those that the store lacks. If
// it fails, those computed so far are committed all the same. Fresh records are
// read back from the store, so that they cannot differ from cached ones.
func (c *Call) Fill(work Work) ([]store.Record, error) {
	cache, err := c.Session.Store()
	if err != nil {
		return nil, err
	}
	if !work.Paid {
		work.Bucket = c.Part.bucket(work.Bucket)
	}
	bucket, err := cache.Bucket(work.Bucket)
	if err != nil {
		return nil, err
	}
	var missing []int
	wanted := map[store.Key]bool{}
	for item, key := range work.Keys {
		if _, ok := bucket.Get(key); !ok && !wanted[key] {
			missing = append(missing, item)
		}
		wanted[key] = true
	}

	rehearsed := c.Session.Rehearsing() && !work.Prepares
	if spent := c.Session.spending; rehearsed {
		spent.Missing, spent.Total, spent.Unit = spent.Missing+len(missing), spent.Total+len(wanted), work.Unit
		for key := range wanted {
			if bucket.IsMadeUp(key) {
				spent.Missing++
			}
		}
	}
	if len(missing) > 0 && !c.Session.mayCompute(work) {
		return nil, &Uncached{len(missing), len(wanted), work.Unit}
	}

	if rehearsed && work.Kind != nil {
		work.Compute = c.Session.computeOneOfEach(work)
	}

	var task *progress.Task
	if len(missing) > 0 && !work.Quiet {
		name := cmp.Or(work.Name, c.Address)
		if c.Part != nil {
			name = fmt.Sprintf("%s, part %d of %d", name, c.Part.Number+1, c.Part.Count)
		}
		task = c.Session.StartTask(name, int64(len(wanted)), work.Unit)
		defer task.Done()
	}
	task.Reuse(int64(len(wanted) - len(missing)))
	for items := range slices.Chunk(missing, window) {
		put, commit := bucket.Put, bucket.Commit
		if work.Paid {
			put, commit = commitPromptly(bucket)
		}
		err := work.Compute(items, func(item int, record store.Record) error {
			task.Add(1)
			return put(work.Keys[item], record)
		})
		if err := errors.Join(err, commit()); err != nil {
			return nil, err
		}
	}

	records := make([]store.Record, len(work.Keys))
	for item, key := range work.Keys {
		records[item], _ = bucket.Get(key)
	}
	return records, nil
}

func (s *Session) mayCompute(work Work) bool {
	switch {
	case work.OnDevice:
		return !s.CacheOnly
	case work.Paid:
		return !s.CacheOnly || s.Elsewhere != nil // it needs no device, and compute nodes often have no network
	}
	return !s.Rehearsing() || work.Prepares || work.Kind != nil
}

// commitPromptly returns a bucket's Put and last Commit. No record then waits more than a second for the disk, however late the next one comes.
func commitPromptly(bucket *store.Bucket) (put func(store.Key, store.Record) error, finish func() error) {
	var (
		mu     sync.Mutex
		timer  *time.Timer // nil if nothing is pending
		failed error
	)
	finish = func() error {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Stop()
			timer, failed = nil, errors.Join(failed, bucket.Commit())
		}
		return failed
	}
	put = func(key store.Key, record store.Record) error {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			timer = time.AfterFunc(time.Second, func() { _ = finish() }) // the next call reports a failure
		}
		return cmp.Or(bucket.Put(key, record), failed)
	}
	return put, finish
}

// Pack makes a record of a JSON document and the data of the tensors in it.
func Pack(document any, tensors []*table.Tensor) (store.Record, error) {
	text, err := json.Marshal(document)
	if unsupported, ok := errors.AsType[*json.UnsupportedValueError](err); ok {
		return nil, fmt.Errorf("a result is %s; the weights may be damaged, or too large for this --dtype", unsupported.Str)
	}
	record := store.Record{text}
	for _, t := range tensors {
		record = append(record, t.Data)
	}
	return record, err
}

// Unpack undoes Pack. tensors lists those of the decoded document, in Pack's order.
func Unpack[T any](record store.Record, tensors func(*T) []*table.Tensor) (*T, error) {
	document := new(T)
	if len(record) == 0 {
		return nil, errors.New("a result is missing from the cache")
	}
	if err := json.Unmarshal(record[0], document); err != nil {
		return nil, fmt.Errorf("reading the cache: %w", err)
	}
	if tensors != nil {
		for i, t := range tensors(document) {
			t.Data = record[1+i]
			mapped.Reading(len(t.Data)) // the system maps what lies near the document too
		}
	}
	return document, nil
}

// UnpackAll unpacks each of the records.
func UnpackAll[T any](records []store.Record, tensors func(*T) []*table.Tensor) (_ []*T, err error) {
	documents := make([]*T, len(records))
	for i, record := range records {
		if documents[i], err = Unpack(record, tensors); err != nil {
			return nil, err
		}
	}
	return documents, nil
}
