// Package verify compares a model's outputs with transformers', as recorded in a reference file.
//
// verify/python/make_reference.py writes a reference for any checkpoint.
package verify
