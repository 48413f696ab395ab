package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

var errCorrupt = errors.New("what arrived does not match the file's size and checksum")

// download fetches one blob. Its part so far stays beside the blob, for a later attempt or run to continue.
type download struct {
	*client
	metadata
	file     string
	progress func(file string, done, total int64)

	part     *os.File
	done     int64
	furthest int64
}

// to makes blob hold the verified file. The caller holds the blob's lock.
func (d *download) to(ctx context.Context, blob string) error {
	if d.verify(blob) == nil {
		return nil
	}
	partPath := blob + ".incomplete"
	err := d.complete(ctx, partPath)
	if errors.Is(err, errCorrupt) { // perhaps only the part that was resumed from
		err = d.complete(ctx, partPath)
	}
	if err != nil {
		return err
	}
	return os.Rename(partPath, blob)
}

// complete fetches what the file at path lacks, and removes it if it then proves corrupt.
func (d *download) complete(ctx context.Context, path string) (err error) {
	if d.part, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return err
	}
	if d.done, err = d.part.Seek(0, io.SeekEnd); err == nil {
		d.furthest = d.done
		err = d.retry(ctx, func() (bool, error) {
			err := d.attempt(ctx)
			advanced := d.done > d.furthest
			d.furthest = max(d.furthest, d.done)
			return advanced, err
		})
	}
	if err = cmp.Or(err, d.part.Sync(), d.part.Close()); err == nil {
		err = d.verify(path)
	}
	if errors.Is(err, errCorrupt) {
		_ = os.Remove(path)
	}
	return err
}

func (d *download) attempt(ctx context.Context) error {
	if d.size >= 0 && d.done >= d.size {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(d.stallTimeout, func() { cancel(fmt.Errorf("nothing arrived for %v", d.stallTimeout)) })
	defer watchdog.Stop()

	reply, err := d.request(ctx, http.MethodGet, d.commit, d.file, d.done)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if err := d.accept(reply); err != nil {
		return err
	}
	buffer := make([]byte, 256<<10)
	for {
		d.progress(d.file, d.done, max(d.size, 0))
		watchdog.Reset(d.stallTimeout)
		n, readErr := reply.Body.Read(buffer)
		watchdog.Stop()
		if _, err := d.part.WriteAt(buffer[:n], d.done); err != nil {
			return err
		}
		d.done += int64(n)
		switch {
		case d.size >= 0 && d.done > d.size:
			return errCorrupt
		case readErr == io.EOF && d.done >= d.size:
			d.progress(d.file, d.done, d.done)
			return nil
		case readErr != nil:
			return transient{error: fmt.Errorf("the download broke off: %w", cmp.Or(context.Cause(ctx), readErr))}
		}
	}
}

// accept checks that a reply's body continues the part, emptying the part if the server sends the whole file.
func (d *download) accept(reply *http.Response) error {
	switch reply.StatusCode {
	case http.StatusOK:
		if d.size < 0 {
			d.size = reply.ContentLength
		}
		d.done = 0
		return d.part.Truncate(0)
	case http.StatusPartialContent:
		if !strings.HasPrefix(reply.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", d.done)) {
			return errCorrupt
		}
		return nil
	case http.StatusRequestedRangeNotSatisfiable:
		return errCorrupt
	}
	return d.refusal(reply, d.commit)
}

// verify checks a file against its size and its ETag, which on the Hub is the SHA-256 of a large file, or Git's hash
// of a small one. A mirror's own kind of ETag leaves only the size to check.
func (d *download) verify(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if d.size >= 0 && info.Size() != d.size {
		return errCorrupt
	}
	var sum hash.Hash
	switch digest, err := hex.DecodeString(d.etag); {
	case err == nil && len(digest) == sha256.Size:
		sum = sha256.New()
	case err == nil && len(digest) == sha1.Size:
		sum = sha1.New()
		fmt.Fprintf(sum, "blob %d\x00", info.Size())
	default:
		return nil
	}
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	if !strings.EqualFold(hex.EncodeToString(sum.Sum(nil)), d.etag) {
		return errCorrupt
	}
	return nil
}
