// Package running has the blocks that run a model on each row, and those that load what its hooks compute with.
package running
