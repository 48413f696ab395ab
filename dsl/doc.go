// Package dsl checks and runs experiments that are declared in HCL.
//
// The language is described in docs/language.md and docs/reference.md, and the
// files that a run writes in docs/formats.md.
package dsl
