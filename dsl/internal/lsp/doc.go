// Package lsp is the language server behind lmx lsp.
//
// What a spec's names stand for comes from the engine's check of a draft, which runs in the background after each change.
// Where the cursor is comes from the tokens alone, so that it is known even in a block that does not parse.
package lsp
