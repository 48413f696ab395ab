// Package probefile reads and writes a trained probe, with all that it takes to ask its model a
// question in the way that the probe's training rows were asked. docs/reference/formats.md gives the format.
package probefile
