// Package experiments holds the shipped specs and their data, for lmx init. It is not part of the public API.
package experiments

import "embed"

// Files are this folder's.
//
//go:embed *.hcl data modules paper
var Files embed.FS
