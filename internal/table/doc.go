// Package table holds what the steps of an experiment pass to each other: rows
// with stable ids, and typed columns that may nest. It writes them as Parquet,
// safetensors, JSON lines, CSV and aligned text.
//
// Tables and their values never change once built, so they share columns freely.
package table
