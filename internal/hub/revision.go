package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// smallFile is the most that is downloaded only to keep a snapshot complete. It takes in any tokenizer.
const smallFile = 64 << 20

// resolve sets the commit that a revision names. A branch or tag is checked once in a run.
func (r *Repo) resolve(ctx context.Context, revision string) error {
	pin := fmt.Sprintf("%s %s@%s", r.client.kind, r.client.repo, revision)
	r.commit = cmp.Or(commitPattern.FindString(revision), r.client.Versions[pin])
	if r.commit != "" {
		return nil
	}
	var err error
	switch r.commit = r.cache.commit(revision); {
	case r.commit == "" && r.client.offline:
		err = r.forbidden()
	case r.commit == "":
		err = r.lookUp(ctx, revision)
	case !r.client.offline:
		err = r.refresh(ctx, revision)
	}
	if err == nil {
		r.client.Pin(pin, r.commit)
	}
	return err
}

func (r *Repo) lookUp(ctx context.Context, revision string) error {
	m, err := r.stat(ctx, revision, r.landmark)
	if err != nil {
		return err
	}
	if r.commit = m.commit; r.commit == "" {
		return r.client.noSuchRepo()
	}
	if err := r.cache.setCommit(revision, r.commit); err != nil {
		return unwritable(err)
	}
	return nil
}

// refresh moves on from the cached commit, if the Hub says that the revision has.
func (r *Repo) refresh(ctx context.Context, revision string) error {
	name, old := r.client.repo+"@"+revision, r.commit
	m, err := r.client.check(ctx, revision, r.landmark)
	if err == nil && m.commit == "" {
		err = r.client.noSuchRepo()
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		r.client.Warnf("%s could not be checked for changes (%v), so the cached commit %.7s is used", name, err, old)
		return nil
	case m.commit == old:
		return nil
	}
	if err := os.MkdirAll(r.cache.snapshot(m.commit, ""), 0o777); err != nil {
		r.client.Warnf("%s has moved to commit %.7s, but the cached commit %.7s is used, since %v", name, m.commit, old, unwritable(err))
		return nil
	}
	r.commit = m.commit
	detail := ""
	if r.client.kind == "model" {
		changed, err := r.carryOver(ctx, old)
		if err != nil {
			return fmt.Errorf("it has moved from commit %s to %s: %w", old, r.commit, err)
		}
		detail = ", which changes " + cmp.Or(strings.Join(changed, ", "), "none of the cached files")
	}
	_ = r.cache.setCommit(revision, r.commit) // if it fails, the next run finds the move again
	r.client.Warnf("%s has moved to commit %.7s%s; %s@%s would keep the old one", name, r.commit, detail, r.client.repo, old)
	return nil
}

// carryOver asks of the commit what was asked of an old one, and returns the files that differ. So a model that
// worked offline still does, unless its weights have changed: those are fetched only when they are needed.
func (r *Repo) carryOver(ctx context.Context, old string) (changed []string, err error) {
	for _, name := range r.cache.asked(old) {
		m, err := r.stat(ctx, r.commit, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		before := r.cache.snapshot(old, name)
		if m.found && sameFile(before, r.cache.blob(m.etag)) {
			err = r.cache.link(m.etag, r.cache.snapshot(r.commit, name))
		} else if m.found || isFile(before) {
			changed = append(changed, name)
		}
		if err == nil && m.size <= smallFile {
			err = r.record(ctx, name, m)
		}
		if err != nil && !errors.Is(err, errNoSuchFile) {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return changed, nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
