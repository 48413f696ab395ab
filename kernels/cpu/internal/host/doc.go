// Package host asks the operating system for memory.
package host
