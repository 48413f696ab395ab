// Package spread measures how far a vector lies from others. It works in float64, since inverting a covariance magnifies rounding.
package spread
