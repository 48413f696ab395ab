// Package progress shows how far long tasks have come, with their rate and time left: as bars on a
// terminal, and as an occasional plain line anywhere else. [Printable] makes untrusted text safe to show.
package progress
