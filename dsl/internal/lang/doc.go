// Package lang is the expression half of the language: the values that pass
// between tables and HCL, the types of attributes, the functions, and the check
// of an expression against rows that do not exist yet.
package lang
