// Package direction finds directions in a set of vectors, and scales them. Every
// function reads only the rows that it is given, and sums in float64.
package direction
