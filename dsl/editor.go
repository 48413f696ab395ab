package dsl

import (
	"context"
	"io"

	"lmx/dsl/internal/lsp"
	"lmx/internal/store"
)

// ServeEditor speaks the Language Server Protocol on a stream, until the editor says exit, or the stream or ctx ends.
// It downloads nothing, and reads no weights. cacheDir is as in [Options].
func ServeEditor(ctx context.Context, stream io.ReadWriteCloser, cacheDir string) error {
	cacheDir, err := store.Locate(cacheDir)
	if err != nil {
		return err
	}
	return lsp.Serve(ctx, stream, cacheDir)
}
