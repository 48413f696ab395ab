package step

import (
	"context"
	"errors"
	"io/fs"

	"lmx/internal/store"
	"lmx/runtime"
)

// Preview stands for the result of training the model, until the run.
func (m *Model) Preview(address string, training runtime.Training) (*Model, error) {
	checkpoint, err := m.PreviewTraining(training)
	return m.awaited(address, checkpoint), err
}

func (m *Model) awaited(address string, preview *runtime.Checkpoint) *Model {
	return &Model{Checkpoint: preview, Source: address, Awaited: true, session: m.session, context: m.context}
}

// RehearseTraining counts the cost of a training, and returns a stand-in for its result.
func (m *Model) RehearseTraining(ctx context.Context, address string, examples []runtime.Example, training runtime.Training) (*Model, error) {
	device, err := m.session.WorkingDevice()
	if err != nil {
		return nil, err
	}
	checkpoint, err := m.Checkpoint.RehearseTraining(ctx, device, examples, training)
	standIn := m.awaited(address, checkpoint)
	if err == nil {
		m.session.models = append(m.session.models, standIn) // so that it is unloaded in turn
	}
	return standIn, err
}

// TrainInCache runs, resumes or finds a training, in the cache's folder for a key.
func (m *Model) TrainInCache(ctx context.Context, key store.Key, examples []runtime.Example, training runtime.Training) (*runtime.Trained, error) {
	cache, err := m.session.Store()
	if err != nil {
		return nil, err
	}
	if m.session.CacheOnly || m.session.Rehearsing() {
		trained, err := runtime.ReadTrained(cache.Folder(key))
		if errors.Is(err, fs.ErrNotExist) {
			err = &Uncached{}
		}
		return trained, err
	}
	device, err := m.unloadIdle()
	if err != nil {
		return nil, err
	}
	return m.Train(ctx, device, cache.Folder(key), examples, training)
}
