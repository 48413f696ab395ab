package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/ardanlabs/jinja"
)

var ErrNoTemplate = errors.New("the model has no chat template")

type Message struct{ Role, Content string }

type Template struct {
	compiled *jinja.Template
	paths    []string
}

func Load(files func(name string) (string, error)) (*Template, error) {
	path, err := files("tokenizer_config.json")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoTemplate
	} else if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var config struct {
		Source string `json:"chat_template"`
	}
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if config.Source == "" {
		return nil, ErrNoTemplate
	}
	compiled, err := jinja.Compile(config.Source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Template{compiled, []string{path}}, nil
}

func (t *Template) Render(messages []Message, addGenerationPrompt bool) (string, error) {
	var list []any
	for _, m := range messages {
		list = append(list, map[string]any{"role": m.Role, "content": m.Content})
	}
	return t.compiled.Render(map[string]any{"messages": list, "add_generation_prompt": addGenerationPrompt})
}

func (t *Template) Paths() []string { return slices.Clone(t.paths) }
