// Package bake folds constant shifts of attention heads into a checkpoint's output biases.
package bake
