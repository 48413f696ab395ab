// Package dsl checks and runs experiments that are declared in HCL.
//
// The language is described in docs/guides/language.md and docs/reference/blocks.md, and the
// files that a run writes in docs/reference/formats.md.
package dsl
