// Package fitting has the blocks that learn from rows: probes, directions, distances, fit and train.
package fitting
