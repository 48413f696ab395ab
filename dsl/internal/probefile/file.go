package probefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"lmx/internal/probe"
	"lmx/internal/progress"
	"lmx/safetensors"
)

const (
	formatKey   = "lmx.format"
	settingsKey = "lmx.probe"
	fitKey      = "lmx.fit"
	weightsName = "weights"
)

// A Probe is the content of a file.
type Probe struct {
	Model      Model      `json:"model"`
	Form       Form       `json:"form"`
	Generation Generation `json:"generation"`
	State      State      `json:"state"`
	Training   Training   `json:"training"`
	Intercept  float64    `json:"intercept"`
	// Weights has a vector for each of the State's layers, end to end.
	Weights []float32 `json:"-"`
	// Fit has a metadata key of its own, which earlier releases neither write nor read.
	Fit Fit `json:"-"`
}

// Fit records how the weights were found. They and the intercept already hold any calibration.
type Fit struct {
	C           float64            `json:"c"`
	Calibration *probe.Calibration `json:"calibration"`
}

// Model names a checkpoint, and has the SHA-256 of each of its files.
type Model struct {
	Source   string            `json:"source"`
	Revision string            `json:"revision,omitempty"`
	SHA256   map[string]string `json:"sha256"`
}

// Generation is how an answer is generated.
type Generation struct {
	MaxTokens   int      `json:"max_tokens"`
	Stop        []string `json:"stop"`
	IgnoreEOS   bool     `json:"ignore_eos"`
	Temperature float64  `json:"temperature"`
	TopK        int      `json:"top_k"`
	TopP        float64  `json:"top_p"`
}

// State is where the probe reads.
type State struct {
	Site    string `json:"site"`
	Layers  []int  `json:"layers"` // nil at a site that occurs once
	Heads   []int  `json:"heads"`
	Experts []int  `json:"experts,omitempty"`
	Neurons []int  `json:"neurons,omitempty"`
	Token   string `json:"token"`
	Offset  int    `json:"offset"`
	Encoder bool   `json:"encoder"`
}

// Tokens are those that a State may name: they can be found for any question.
var Tokens = []string{"last_prompt", "last_generated"}

// Training describes the rows that the probe was fitted to.
type Training struct {
	Positives int `json:"positives"`
	Negatives int `json:"negatives"`
	Threshold any `json:"threshold"` // at or above which the target was true, if it was a number
}

// WarnIfUncalibrated says that the risks of the probe at a path cannot be taken at face value.
func (p *Probe) WarnIfUncalibrated(display *progress.Display, path string) {
	if p.Fit.Calibration == nil {
		display.Printf("Warning: %s is not calibrated, so its risks rank answers but may be far too sure; run its spec again to save one that is", path)
	}
}

// Write writes the probe as safetensors.
func (p *Probe) Write(w io.Writer) error {
	settings, err := json.Marshal(p)
	if err != nil {
		return err
	}
	fit, err := json.Marshal(p.Fit)
	if err != nil {
		return err
	}
	layers := max(len(p.State.Layers), 1)
	weights := safetensors.FromFloat32s([]int{layers, len(p.Weights) / layers}, p.Weights)
	format := "1"
	if p.State.Experts != nil || p.State.Neurons != nil {
		format = "2"
	}
	return safetensors.Write(w, map[string]safetensors.Tensor{weightsName: weights}, map[string]string{formatKey: format, settingsKey: string(settings), fitKey: string(fit)})
}

// Read reads a file that Write wrote.
func Read(path string) (*Probe, error) {
	file, err := safetensors.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

func decode(file *safetensors.File) (_ *Probe, err error) {
	settings, isProbe := file.Metadata()[settingsKey]
	if !isProbe {
		return nil, errors.New("this is not a saved probe; a probe block with a save block writes one to the results' probes folder")
	}
	if found := file.Metadata()[formatKey]; found != "1" && found != "2" {
		return nil, fmt.Errorf("it has format %q, and this lmx reads formats 1 and 2; use a later lmx", found)
	}
	p, decoder := new(Probe), json.NewDecoder(strings.NewReader(settings))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(p); err != nil {
		return nil, fmt.Errorf("its settings cannot be read: %w", err)
	}
	if fit, ok := file.Metadata()[fitKey]; ok {
		if err := json.Unmarshal([]byte(fit), &p.Fit); err != nil {
			return nil, fmt.Errorf("its %s cannot be read: %w", fitKey, err)
		}
	}
	if weights, ok := file.Tensor(weightsName); ok {
		if p.Weights, err = weights.Float32s(); err != nil {
			return nil, err
		}
	}
	switch {
	case len(p.Weights) == 0 || slices.ContainsFunc(p.Weights, func(w float32) bool { return !(math.Abs(float64(w)) <= math.MaxFloat32) }):
		return nil, errors.New("its weights are missing, or not finite")
	case !slices.Contains(Tokens, p.State.Token):
		return nil, fmt.Errorf("its token is %q, not one of %q", p.State.Token, Tokens)
	case !p.Form.hasQuestion():
		return nil, errors.New("its prompt has no place for the question")
	case len(p.Model.SHA256) == 0:
		return nil, errors.New("it does not identify its model")
	}
	return p, nil
}
