// Package verify compares a model's outputs with transformers', as recorded in a reference file.
//
// [ReadReference] or [FindReference] gives a [Reference], and [Compare] runs a model on its input.
// verify/python/make_reference.py writes a reference for any checkpoint, and docs/reference/models.md gives the format.
package verify
