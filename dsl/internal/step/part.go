package step

import (
	"errors"

	"lmx/internal/store"
	"lmx/internal/table"
)

// MaxCrossedRows bounds what a sweep may expand to.
const MaxCrossedRows = 5_000_000

// A Part is some rows of a large table, which a step takes in place of its over.
type Part struct {
	*table.Table
	Number, Count int

	buckets []store.Key
}

// bucket gives each part but the first a bucket of its own, so that only one part's records are in memory at a time.
// The first shares that of a small table, which it is when a limit has been raised.
func (p *Part) bucket(key store.Key) store.Key {
	if p == nil || p.Number == 0 {
		return key
	}
	p.buckets = append(p.buckets, store.KeyOf(key, "part", p.Number))
	return p.buckets[len(p.buckets)-1]
}

// Release closes the part's buckets.
func (p *Part) Release(s *Session) (err error) {
	for _, key := range p.buckets {
		err = errors.Join(err, s.store.Release(key))
	}
	return err
}

// NewSpool returns a spool that lasts as long as the session.
func (s *Session) NewSpool() *table.Spool {
	s.spools = append(s.spools, table.NewSpool(s.CacheDir))
	return s.spools[len(s.spools)-1]
}

// SpoolErr reports a large table that could not be read for an expression, which had no way to say so.
func (s *Session) SpoolErr() (err error) {
	for _, spool := range s.spools {
		err = errors.Join(err, spool.Err())
	}
	return err
}
