// Package simplex treats a model's sets of likely next tokens as a simplicial
// complex (Ishimine et al.): it counts them, grows large simplices that hold
// many of them, and measures how many unseen ones those hold.
// docs/experiments/simplicial.md gives the definitions.
package simplex
