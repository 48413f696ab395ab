package step

import (
	"context"
	"errors"
	goruntime "runtime"

	"lmx/internal/download"
	"lmx/internal/progress"
	"lmx/internal/secret"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
	"lmx/runtime/tensor"
)

// Options are the settings of a run that are not in the spec.
type Options struct {
	CacheDir string
	Device   runtime.DeviceOptions
	Display  *progress.Display
	// Brief keeps the Display for downloads and warnings.
	Brief bool
	// Watch, if set, is given the text so far of each single answer that a local model generates.
	Watch func(text string)
	// Offline reads only what is already downloaded, and no weights. It is for checking a spec, and cannot run one.
	Offline bool
	// CacheOnly makes a step that needs a model fail with an [Uncached] error.
	CacheOnly bool
	// Elsewhere, if set, describes the device that fills the cache. This machine's is then never opened.
	Elsewhere func(context.Context) (Device, error)
}

// Device describes a device, and its work so far.
type Device struct {
	Name, Numerics                 string
	TokensComputed, KernelLaunches int64
}

// Uncached is work that a model has still to do.
type Uncached struct {
	Missing, Total int // both 0 if the step does not count them
	Unit           progress.Unit
}

func (*Uncached) Error() string { return "its results are not in the cache" }

// Session is what the steps of a run share. It opens the store, the device and
// each model only when a step first needs them.
type Session struct {
	Options
	// Datasets lists what was read, for the manifest.
	Datasets []Dataset
	// Secrets are hidden in all that the run prints or saves.
	Secrets *secret.Set
	// Versions has the commit of each Hub branch, and the digest of each URL, as the run first found them.
	Versions map[string]string
	// Recipes says how each tensor that a generate block captured was made.
	Recipes map[*table.Tensor]Recipe

	store  *store.Store
	device *runtime.Device
	models []*Model
	hosted []*Hosted
	spools []*table.Spool
	step   int
	user   store.User

	spending   *Spending // nil unless this is a rehearsal
	standingIn bool
	counted    runtime.Stats
}

// A Recipe is what a saved probe needs to capture the same activations for another question.
type Recipe struct {
	Block    *Args // the capture's
	Model    *Model
	Request  *runtime.GenerateRequest
	Capture  *runtime.Capture
	Messages func() []runtime.Message
	// Obstacle, if there is one, says why that cannot be done.
	Obstacle string
}

// Dataset records one reading of a file.
type Dataset struct {
	Step   string `json:"step"`
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	Rows   int    `json:"rows"`
}

// NewSession returns a session that holds nothing yet.
func NewSession(options Options) *Session {
	tensor.SetThreads(options.Device.Threads)
	return &Session{Options: options, Versions: map[string]string{}, Recipes: map[*table.Tensor]Recipe{}}
}

// Downloads returns the options for fetching a model or a dataset.
func (s *Session) Downloads() download.Options {
	return download.Options{Progress: s.Display.Downloads(), Warn: s.Display.Warn, Versions: s.Versions, Offline: s.Offline}
}

// KeepSecret sets the session's secrets, and hides them in its progress.
func (s *Session) KeepSecret(secrets *secret.Set) {
	s.Secrets = secrets
	s.Display.Filter(secrets.Hide)
}

// BeginStep tells the session that the models used so far may be unloaded.
func (s *Session) BeginStep() { s.step++ }

// Serve says which step is using the cache.
func (s *Session) Serve(user store.User) { s.user = user }

// Threads returns how many cores a step may use.
func (s *Session) Threads() int {
	if s.Device.Threads > 0 {
		return s.Device.Threads
	}
	return goruntime.GOMAXPROCS(0)
}

// Store returns the cache.
func (s *Session) Store() (_ *store.Store, err error) {
	if s.store == nil {
		s.store, err = store.Open(s.CacheDir, s.Display.Warn)
	}
	if err == nil {
		s.store.User, s.store.Rehearsal = s.user, s.Rehearsing()
	}
	return s.store, err
}

// OpenDevice returns this machine's device.
func (s *Session) OpenDevice() (*runtime.Device, error) {
	if s.device != nil {
		return s.device, nil
	}
	device, err := runtime.OpenDevice(s.Device)
	if err != nil {
		return nil, err
	}
	s.device = device
	if reason := device.Reason(); reason != "" {
		s.Display.Printf("Device: %s; %s", device.Name(), reason)
	} else if s.Device.Name != "cpu" && !s.Brief { // a GPU's name lists the features in use
		s.Display.Printf("Device: %s", device.Name())
	}
	for _, warning := range device.Warnings() {
		s.Display.Warn(warning)
	}
	return device, nil
}

// DescribeDevice opens the device if it must.
func (s *Session) DescribeDevice(ctx context.Context) (Device, error) {
	if s.Elsewhere != nil {
		return s.Elsewhere(ctx)
	}
	_, err := s.OpenDevice()
	return s.UsedDevice(), err
}

// UsedDevice is empty if no step has opened this machine's.
func (s *Session) UsedDevice() Device {
	if s.device == nil {
		return Device{}
	}
	stats := s.device.Stats()
	return Device{s.device.Name(), s.device.Numerics(), stats.TokensComputed, stats.KernelLaunches}
}

// Models returns the models that the spec names.
func (s *Session) Models() []*Model { return s.models }

// Close releases everything. No result may be used afterwards.
func (s *Session) Close() error {
	var errs []error
	for _, m := range s.models {
		errs = append(errs, m.unload())
	}
	for _, spool := range s.spools {
		errs = append(errs, spool.Close())
	}
	if s.device != nil {
		errs = append(errs, s.device.Close())
	}
	if s.store != nil {
		errs = append(errs, s.store.Close())
	}
	return errors.Join(errs...)
}
