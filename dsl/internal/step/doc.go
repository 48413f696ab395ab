// Package step is what a block type is written against.
//
// A block type is a Schema. The schema alone yields the syntax check, the check
// of each attribute's type and range, the suggestions and the manual. Its Build
// function gets the checked attributes as Args, and is called up to twice: once
// before the run, to check whatever else it can and outline its result, and
// again in the run unless the first call could finish.
package step
