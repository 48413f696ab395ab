package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// stdin is standard input as UTF-8, which stops waiting for the user at an interrupt.
// It follows a byte order mark, since Windows PowerShell saves text as UTF-16.
func stdin(cmd *cobra.Command) io.ReadCloser {
	r, w := io.Pipe()
	context.AfterFunc(cmd.Context(), func() { w.CloseWithError(cmd.Context().Err()) })
	go func() {
		_, err := io.Copy(w, decoded(cmd.InOrStdin()))
		w.CloseWithError(err)
	}()
	return r
}

// decoded looks for a mark only if the first byte could start one. The search waits for three bytes, and a typed line may have two.
func decoded(in io.Reader) io.Reader {
	buffered := bufio.NewReader(in)
	switch first, err := buffered.Peek(1); {
	case errors.Is(err, io.EOF):
		return strings.NewReader("") // a terminal would wait for a second end
	case err == nil && first[0] < 0xef:
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}
