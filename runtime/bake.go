package runtime

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"lmx/runtime/internal/bake"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/weights"
)

// bakedShardBytes bounds how much of the weights is in memory while they are copied.
const bakedShardBytes = 2 << 30

// companionFiles go with the weights: those of every kind of tokenizer, and the settings for generation.
var companionFiles = []string{
	"generation_config.json", "chat_template.jinja", "tokenizer.json", "tokenizer_config.json",
	"special_tokens_map.json", "added_tokens.json", "tokenizer.model", "vocab.json", "merges.txt",
}

// CheckBake reports, from the config alone, why Bake would refuse this model.
func (c *Checkpoint) CheckBake() error {
	_, err := c.planBake()
	return err
}

func (c *Checkpoint) planBake() (*bake.Plan, error) {
	plan, err := bake.NewPlan(c.config, c.outline)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.source, err)
	}
	return plan, nil
}

// Bake writes a checkpoint that behaves as this one does under the edits, and that transformers
// loads. Each edit must Add one vector to a Head at All positions: that is a constant, which goes
// through the output projection into its bias, kept in F32. Mistral and Qwen2, which have no such
// bias, are saved as Llama unless they have a sliding window.
//
// The folder dir must be absent or empty. It appears whole or not at all.
func (c *Checkpoint) Bake(ctx context.Context, dir string, edits []Edit) error {
	plan, err := c.planBake()
	if err != nil {
		return err
	}
	shifts, err := c.resolveShifts(edits)
	if err != nil {
		return err
	}
	return createFolder(dir, func(folder string) error {
		if err := c.copyFile(ctx, folder, "config.json", plan.Config); err != nil {
			return err
		}
		for _, name := range companionFiles {
			if _, err := c.repo.File(ctx, name); errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err := c.copyFile(ctx, folder, name, func(data []byte) ([]byte, error) { return data, nil }); err != nil {
				return err
			}
		}
		return c.bakeWeights(ctx, folder, plan, shifts)
	})
}

func (c *Checkpoint) resolveShifts(edits []Edit) (shifts []hooks.Edit, err error) {
	for i, e := range edits {
		switch {
		case e.Site != Head:
			err = fmt.Errorf("its site is %q, and only shifts at %q become a bias", e.Site, Head)
		case e.Action != Add:
			err = fmt.Errorf("its action is %q, and a bias can only %q", e.Action, Add)
		case e.Position != All:
			err = fmt.Errorf("its position is %q, and a bias acts at %q", e.Position, All)
		case e.From != nil && len(e.From.Tokens) != 1:
			err = fmt.Errorf("it has vectors for %d tokens, and a bias is the same for all", len(e.From.Tokens))
		default:
			shifts, err = e.resolve(shifts, c.outline, lengths{prompt: 1, total: 1}, 1)
		}
		if err != nil {
			return nil, fmt.Errorf("edit %d cannot be baked: %w", i, err)
		}
	}
	return shifts, nil
}

func (c *Checkpoint) bakeWeights(ctx context.Context, folder string, plan *bake.Plan, shifts []hooks.Edit) error {
	paths, err := c.weightPaths(ctx)
	if err != nil {
		return err
	}
	source, err := weights.Open(paths)
	if err != nil {
		return err
	}
	defer source.Close()
	biases, err := plan.Biases(source, shifts)
	if err != nil {
		return err
	}
	return source.Save(ctx, folder, biases, bakedShardBytes)
}

func (c *Checkpoint) copyFile(ctx context.Context, folder, name string, change func([]byte) ([]byte, error)) error {
	path, err := c.repo.File(ctx, name)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if data, err = change(data); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return weights.WriteFile(ctx, filepath.Join(folder, name), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// createFolder fills a hidden folder on dir's file system, and then moves it into place.
func createFolder(dir string, fill func(folder string) error) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	exists := err == nil
	if !exists && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; remove it, or bake into another folder", dir)
	}
	ancestor := filepath.Dir(dir)
	for ; ancestor != filepath.Dir(ancestor); ancestor = filepath.Dir(ancestor) {
		if _, err := os.Stat(ancestor); err == nil {
			break
		}
	}
	staging, err := os.MkdirTemp(ancestor, ".lmx-bake-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	// A folder inside it has the user's usual permissions, which a temporary one has not.
	folder := filepath.Join(staging, "checkpoint")
	if err := os.Mkdir(folder, 0o777); err != nil {
		return err
	}
	if err := fill(folder); err != nil {
		return err
	}
	if exists {
		err = os.Remove(dir)
	} else {
		err = os.MkdirAll(filepath.Dir(dir), 0o777)
	}
	if err != nil {
		return err
	}
	return os.Rename(folder, dir)
}
