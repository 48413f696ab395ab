// Package floats rounds numbers to the floating-point formats of PTX, in each of its rounding modes.
package floats
