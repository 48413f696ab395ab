// Package dataset streams records from JSON, JSON Lines, XML, CSV, TSV and plain text files, which may be
// compressed (.gz, .zst), and from Parquet.
//
// It reads files as people save them, and gives either the result of the clean file or an error that names
// the file, the line and the cause. docs/guides/datasets.md has each format's rules and the limits.
package dataset
