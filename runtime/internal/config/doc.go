// Package config reads a checkpoint's JSON settings. Reading never fails: the first mistake is
// kept for Err, and a harmless value is returned, so that a model family reads as a plain list.
package config
