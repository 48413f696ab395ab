// Package store keeps results on disk by content.
//
// A bucket holds the records of one computation, such as one model with one set
// of sampling settings, and a record is one row's result. Records are committed
// in chunks. A chunk appears atomically, never changes, and carries a checksum,
// so processes can share a store without locks, and a damaged chunk reads as
// missing. docs/reference/formats.md gives the layout.
package store
