// Package blocks lists the steps of the language, which the packages beneath it define. To add one,
// write its step.Schema in the package for its kind of work, and list it in All.
//
// A block that stores results puts a version in its keys. Raise it whenever the
// same inputs would give other results.
package blocks
