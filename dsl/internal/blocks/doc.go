// Package blocks defines the steps of the language, one to a file. To add one,
// write its step.Schema and list it in All.
//
// A block that stores results puts a version in its keys. Raise it whenever the
// same inputs would give other results.
package blocks
