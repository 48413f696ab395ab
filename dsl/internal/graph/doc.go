// Package graph reads a spec, with its modules and included files, into nodes whose references all resolve.
// It knows variables, locals, functions, edits and outputs; every other block is a step.Schema from package blocks.
// It opens no dataset and no model. Package engine runs the result.
package graph
