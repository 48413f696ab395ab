// Package spread measures how widely vectors lie apart, and how far one lies from others.
package spread
