// Package kvcache keeps the books of a paged KV cache: who holds each page, and which pages
// hold the start of a prompt that a later one may share. It touches no device.
package kvcache
