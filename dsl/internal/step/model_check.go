package step

import (
	"context"
	"errors"
	"io/fs"

	"lmx/internal/store"
)

// check refuses weights that the model would leave unread, even if every row is cached, and
// notes whether its tokens are amended. It reads each set of files once.
func (m *Model) check(ctx context.Context) error {
	if m.checked || m.Awaited || m.isOutOfReach() {
		return nil
	}
	cache, err := m.session.Store()
	if err != nil {
		return err
	}
	record, err := cache.Memo(store.KeyOf("model check 1", m.id), func() (store.Record, error) {
		if err := m.CheckWeights(ctx); err != nil {
			return nil, err
		}
		tokenizer, err := m.Tokenizer(ctx)
		if err == nil && tokenizer.Amended() {
			return store.Record{[]byte(" with amended tokens")}, nil
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return store.Record{nil}, err
	})
	if err == nil {
		m.checked, m.amendment = true, string(record[0])
	}
	return err
}

// FilesKey stands for the model's files in the key of what is computed from text. Amended tokens get a key of their own,
// since a cache may hold results for the same files that were tokenized without them.
func (m *Model) FilesKey(ctx context.Context) (string, error) {
	label, err := m.Label(ctx)
	return label.ID + m.amendment, err
}
