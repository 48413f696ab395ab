// Package syntax parses the PTX that the simulator models, and refuses the rest by line.
package syntax
