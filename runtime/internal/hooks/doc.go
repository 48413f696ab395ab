// Package hooks describes, as data, which activations a forward pass hands out and which it changes.
package hooks
