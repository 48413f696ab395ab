// Package scheduler packs many sequences into each forward pass and decides what runs next.
//
// It computes nothing twice. Prompts share the pages of a common start, and a prompt's samples
// travel as one branch until they choose different tokens. None of this changes any result,
// because what a device computes for a token does not depend on its batch.
package scheduler
