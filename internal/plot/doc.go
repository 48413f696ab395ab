// Package plot draws figures fit for a paper, as SVG and PNG.
//
// A [Figure] is plain data. Colours are safe for colour-blind readers, series also differ in marker, the
// legend stands above the axes, and equal figures give equal bytes. NaN marks a missing value.
package plot
