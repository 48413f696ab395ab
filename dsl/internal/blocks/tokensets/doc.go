// Package tokensets has the blocks that read a corpus into sets of likely tokens, and study those.
package tokensets
