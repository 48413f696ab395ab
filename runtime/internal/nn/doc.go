// Package nn is the one transformer that every family configures. Its layers compute nothing:
// they record ops in a Pass, which any device can run.
package nn
