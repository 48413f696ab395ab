// Package aligned holds text in which each rune remembers its place in the original. It normalises and matches
// such text as the tokenizers library does, so that tokens get the same offsets.
package aligned
