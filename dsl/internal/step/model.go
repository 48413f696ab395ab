package step

import (
	"context"
	"reflect"
	"strings"

	"lmx/dsl/internal/lang"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

// Model is a checkpoint whose weights are loaded only if a row is not cached.
type Model struct {
	*runtime.Checkpoint
	Source string
	// Digests has the SHA-256 of each file, once a step has used the model.
	Digests map[string]string
	// Awaited marks a preview, whose files are still its base's and so say nothing of it; or a model whose weights must not be read.
	Awaited bool

	// Own is the precision that its block gave it, or nil for the run's.
	Own *runtime.Precision

	id        string
	checked   bool
	amendment string // see FilesKey
	session   *Session
	context   context.Context // of the run, for the files that expressions read
	tensors   *runtime.Weights
	loaded    *runtime.Model
	lastStep  int
}

// OpenModel reads a model's config. Blocks with one source share one Model.
func (s *Session) OpenModel(ctx context.Context, source string) (*Model, error) {
	return s.OpenModelAt(ctx, source, nil)
}

// OpenModelAt is OpenModel for a model that may have a precision of its own.
func (s *Session) OpenModelAt(ctx context.Context, source string, own *runtime.Precision) (*Model, error) {
	for _, m := range s.models {
		if m.Source == source && reflect.DeepEqual(m.Own, own) {
			return m, nil
		}
	}
	checkpoint, err := runtime.OpenCheckpoint(ctx, source, runtime.CheckpointOptions(s.Downloads()))
	if err == nil && own != nil {
		checkpoint, err = checkpoint.WithPrecision(*own)
	}
	if err != nil {
		return nil, err
	}
	m := &Model{Checkpoint: checkpoint, Source: source, Own: own, Awaited: s.Offline, session: s, context: ctx}
	s.models = append(s.models, m)
	return m, nil
}

// Identity returns a key for all that decides the model's outputs: the content
// of its files, and the device's arithmetic.
func (m *Model) Identity(ctx context.Context) (store.Key, error) {
	device, err := m.session.DescribeDevice(ctx)
	if err != nil {
		return store.Key{}, err
	}
	files, err := m.FilesKey(ctx)
	if m.Own != nil {
		device.Numerics = strings.TrimSuffix(device.Numerics, m.session.Device.Precision().Numerics()) + m.Own.Numerics()
	}
	return store.KeyOf(files, device.Numerics), err
}

// Label returns what marks a tensor as this model's, on any device.
func (m *Model) Label(ctx context.Context) (_ table.Model, err error) {
	if m.Digests == nil {
		if m.Digests, err = m.digestFiles(ctx); err != nil {
			return table.Model{}, err
		}
		m.id = store.KeyOf(m.Digests).String()
	}
	return table.Model{ID: m.id, Source: m.Source}, m.check(ctx)
}

func (m *Model) digestFiles(ctx context.Context) (map[string]string, error) {
	cache, err := m.session.Store()
	if err != nil {
		return nil, err
	}
	if m.isOutOfReach() {
		return map[string]string{"not downloaded": m.Source}, nil
	}
	// A model is refused before its first download. Later its rows may be cached, and need no memory.
	if m.Revision() != "" && !m.session.CacheOnly {
		_, err := cache.Memo(store.KeyOf("fitted", m.Source, m.Revision()), func() (store.Record, error) {
			device, err := m.unloadIdle()
			if err == nil {
				err = m.CheckMemory(device)
			}
			return store.Record{nil}, err
		})
		if err != nil {
			return nil, err
		}
	}
	paths, err := m.Files(ctx)
	if err != nil {
		return nil, err
	}
	return cache.FileDigests(paths)
}

// isOutOfReach reports whether the session must do without the model's weights.
func (m *Model) isOutOfReach() bool {
	return m.session.Offline || m.session.Rehearsing() && (m.Awaited || m.DownloadBytes() > 0)
}

// Tensors returns the model's weights for expressions. A preview's are zeros, and so are those that a rehearsal would have to download.
func (m *Model) Tensors() *runtime.Weights {
	if m.tensors == nil {
		m.tensors = m.Checkpoint.Weights(m.context, runtime.WeightsOptions{
			Zeros: func() bool { return m.Awaited || m.isOutOfReach() },
			Identity: func() (string, error) {
				label, err := m.Origin().Label()
				return label.ID, err
			},
		})
	}
	return m.tensors
}

// Origin marks a tensor as this model's.
func (m *Model) Origin() lang.Origin {
	return lang.Origin{Source: m.Source, Label: func() (table.Model, error) {
		if m.Awaited {
			return table.Model{}, nil
		}
		return m.Label(m.context)
	}}
}

// Vocabulary returns the tokenizer, and how many tokens the model has.
func (m *Model) Vocabulary() (*runtime.Tokenizer, int, error) {
	tokenizer, err := m.Tokenizer(m.context)
	return tokenizer, m.Info().Vocabulary, err
}

// Weights returns the model on the device.
func (m *Model) Weights(ctx context.Context) (*runtime.Model, error) {
	if m.session.CacheOnly {
		return nil, &Uncached{}
	}
	m.lastStep = m.session.step
	if m.loaded != nil {
		return m.loaded, nil
	}
	device, err := m.unloadIdle()
	if err == nil {
		device, err = m.session.WorkingDevice()
	}
	if err == nil && m.Precision(device).IsQuantized() && !m.session.Rehearsing() {
		err = m.keepConverted(ctx)
	}
	if err == nil {
		m.loaded, err = m.Load(ctx, device)
	}
	return m.loaded, err
}

func (m *Model) keepConverted(ctx context.Context) error {
	cache, err := m.session.Store()
	if err == nil {
		_, err = m.Label(ctx)
	}
	if err == nil {
		m.KeepConverted(cache.ConvertedFolder(m.Digests))
	}
	return err
}

// unloadIdle unloads the models that the current step has not used, and returns the device.
func (m *Model) unloadIdle() (*runtime.Device, error) {
	for _, other := range m.session.models {
		if other.lastStep != m.session.step {
			if err := other.unload(); err != nil {
				return nil, err
			}
		}
	}
	return m.session.OpenDevice()
}

func (m *Model) unload() error {
	if m.loaded == nil {
		return nil
	}
	defer func() { m.loaded = nil }()
	return m.loaded.Close()
}
