// Package experiments holds the shipped specs and their data, for lmx init. It is not part of the public API.
package experiments

import "embed"

// Files are this folder's.
//
//go:embed README.md *.hcl controls data modules paper parts
var Files embed.FS
