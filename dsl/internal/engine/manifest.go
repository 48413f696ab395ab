package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/release"
	"lmx/internal/results"
	"lmx/internal/secret"
)

const manifestFormat = 1

// manifest says how a folder of results came about, and what is in it.
type manifest struct {
	Format    int               `json:"format"`
	Version   string            `json:"lmx_version"`
	Commit    string            `json:"lmx_commit,omitempty"`
	Go        string            `json:"go_version"`
	Spec      string            `json:"spec"`
	SpecHash  string            `json:"spec_sha256"`
	Modules   map[string]string `json:"modules_sha256,omitempty"`
	Targets   []string          `json:"targets,omitempty"`
	Variables map[string]any    `json:"variables"`
	Seed      int               `json:"seed"`
	Device    string            `json:"device,omitempty"`
	Numerics  string            `json:"numerics,omitempty"`
	Started   time.Time         `json:"started"`
	Seconds   float64           `json:"seconds"`

	DatasetRows    int   `json:"dataset_rows"`
	TokensComputed int64 `json:"tokens_computed"`
	KernelLaunches int64 `json:"kernel_launches"`

	Models   []modelEntry   `json:"models"`
	Datasets []step.Dataset `json:"datasets"`
	Steps    []stepEntry    `json:"steps"`
}

type modelEntry struct {
	Source    string            `json:"source"`
	Revision  string            `json:"revision,omitempty"`
	Files     map[string]string `json:"sha256,omitempty"`
	Precision string            `json:"precision,omitempty"` // if the model has its own
	Hosted    *step.Usage       `json:"hosted,omitempty"`
}

// stepEntry is a step, or a further table of one. Its paths are relative to the
// folder, with slashes.
type stepEntry struct {
	Step        string   `json:"step"`
	Seconds     float64  `json:"seconds,omitempty"`
	Rows        *int     `json:"rows,omitempty"`
	Table       string   `json:"table,omitempty"`
	Tensors     string   `json:"tensors,omitempty"`
	Plots       []string `json:"plots,omitempty"`
	Probe       string   `json:"probe,omitempty"`
	Autoencoder string   `json:"autoencoder,omitempty"`
	Passed      *bool    `json:"passed,omitempty"` // of a check
	Sheet       string   `json:"sheet,omitempty"`
	Checkpoint  string   `json:"checkpoint,omitempty"` // a folder
}

// files lists all that a run wrote but its sheets and checkpoints, which outlast it.
func (m *manifest) files() []string {
	paths := []string{manifestFile, outputsFile, reportFile}
	for _, entry := range m.Steps {
		paths = append(append(paths, entry.Table, entry.Tensors, entry.Probe), entry.Plots...)
	}
	return paths
}

func (w *walk) manifest(started time.Time) *manifest {
	m := &manifest{
		Format: manifestFormat, Version: release.Version, Commit: release.Commit(), Go: runtime.Version(),
		Spec: w.Path, SpecHash: w.hashOf(w.Path), Modules: map[string]string{}, Targets: w.Targets, Variables: map[string]any{}, Seed: w.seed,
		Started: started.UTC().Truncate(time.Second), Datasets: w.session.Datasets,
	}
	for name, path := range w.OtherFiles() {
		m.Modules[name] = w.hashOf(path)
	}
	device := w.session.UsedDevice()
	if w.cluster != nil {
		device = w.cluster.spent
	}
	m.Device, m.Numerics, m.TokensComputed, m.KernelLaunches = device.Name, device.Numerics, device.TokensComputed, device.KernelLaunches
	for _, model := range w.session.Models() {
		entry := modelEntry{Source: model.Source, Revision: model.Revision(), Files: model.Digests}
		if model.Own != nil {
			entry.Precision = model.Own.String()
		}
		m.Models = append(m.Models, entry)
	}
	for _, model := range w.session.HostedModels() {
		m.Models = append(m.Models, modelEntry{Source: model.Source, Hosted: &model.Usage})
	}
	for _, dataset := range m.Datasets {
		m.DatasetRows += dataset.Rows
	}
	m = secret.Rewrite(m, w.Secrets.Hide)
	for name := range w.Inputs {
		m.Variables[name] = w.shownVariable(name)
	}
	return m
}

func (s *Spec) hashOf(path string) string {
	hash := sha256.Sum256(s.Files[path].Bytes)
	return hex.EncodeToString(hash[:])
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func readManifest(dir string) (*manifest, error) {
	if err := results.Settle(dir); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, manifestFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s holds no results of lmx apply: %w", dir, err)
	}
	var m manifest
	if err := json.Unmarshal(text, &m); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if m.Format != manifestFormat {
		return nil, fmt.Errorf("%s has format %d, and this lmx reads format %d", path, m.Format, manifestFormat)
	}
	return &m, nil
}

var inModules = regexp.MustCompile(`^(module\.[^.]+\.)+`)

// FindTable returns the Parquet file of a step in a folder of results. The step
// may be named without its modules and type, if that is not ambiguous.
func FindTable(dir, name string) (string, error) {
	m, err := readManifest(dir)
	if err != nil {
		return "", err
	}
	var all, matches []string
	paths := map[string]string{}
	for _, entry := range m.Steps {
		if !filepath.IsLocal(entry.Table) {
			continue
		}
		all, paths[entry.Step] = append(all, entry.Step), filepath.Join(dir, entry.Table)
		if own := inModules.ReplaceAllString(entry.Step, ""); own == name || own[strings.Index(own, ".")+1:] == name {
			matches = append(matches, entry.Step)
		}
	}
	switch {
	case paths[name] != "":
		return paths[name], nil
	case len(matches) == 1:
		return paths[matches[0]], nil
	case len(matches) > 1:
		return "", fmt.Errorf("%q could be any of %s", name, strings.Join(matches, ", "))
	}
	return "", fmt.Errorf("%s has no table %q.%s", dir, name, lang.Suggest(name, all))
}
