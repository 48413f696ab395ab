package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"lmx/kernels"
	"lmx/kernels/conformance"
	"lmx/kernels/cuda"
	"lmx/kernels/cuda/driver"
	"lmx/kernels/ptx"
)

func kernelsCommand(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("kernels", flag.ExitOnError)
	device := flags.String("device", "cuda", deviceNames)
	dtype := flags.String("dtype", "bf16", "bf16, f16 or f32")
	classes := flags.String("classes", "", "the classes of cases to run, with commas between them (default: all)")
	runs := flags.Int("runs", 2, "how often to run each case; all runs must give the same bits")
	_ = flags.Parse(args) // it exits on an error
	if *runs < 1 || flags.NArg() > 0 {
		return errors.New("kernels takes only flags, and -runs must be at least 1")
	}

	s := &suite{runs: *runs, out: out, launched: map[string]bool{}}
	var err error
	if s.compute, err = named("dtype", *dtype, kernels.BF16, kernels.F16, kernels.F32); err != nil {
		return err
	}
	var chosen []conformance.Class
	for name := range strings.FieldsFuncSeq(*classes, func(r rune) bool { return r == ',' }) {
		class, err := named("class", name, conformance.Tiny, conformance.Normal, conformance.Wide, conformance.SameBits)
		if err != nil {
			return err
		}
		chosen = append(chosen, class)
	}
	s.cases = slices.Concat(conformance.Cases(s.compute, chosen...), conformance.ExpertCases(s.compute, chosen...), conformance.MXFP4Cases(s.compute, chosen...),
		conformance.FormatCases(s.compute, kernels.Format{Quantized: kernels.I4}, chosen...))
	if s.compute != kernels.F16 { // in which lmx takes no gradients
		s.cases = append(s.cases, conformance.TrainingCases(s.compute, chosen...)...)
	}
	for i, c := range s.cases {
		s.cases[i] = c.Remember(s.compute)
	}
	if s.gpu, err = openDriver(*device); err != nil {
		return err
	}
	return errors.Join(s.run(), s.gpu.Close())
}

// A suite checks every kernel of one compute type against the plain ops. It prints each failure and
// goes on, unless the GPU has faulted.
type suite struct {
	gpu     driver.Driver
	compute kernels.DType
	cases   []conformance.Case
	runs    int
	out     io.Writer

	mutex    sync.Mutex      // for out and what follows
	launched map[string]bool // by a case, not by a self-test
	failures int
}

func (s *suite) run() error {
	start := time.Now()
	device, w, err := s.open(nil, false)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.out, "%s: %d multiprocessors; compiling and the self-test took %.1f s\n",
		device.Info().Name, s.gpu.Properties().Multiprocessors, time.Since(start).Seconds())
	if err := s.check("as lmx chooses", device, w, s.cases); err != nil {
		return err
	}
	// On a large card every same-bits case gets the smallest tile, which would compare it only with itself.
	if device, w, err = s.open(nil, true); err != nil {
		return err
	}
	sameBits := s.only(func(c conformance.Case) bool {
		return strings.HasSuffix(c.Op, "MatMul") && c.Class == conformance.SameBits
	})
	if err := s.check("same bits across tiles", device, w, sameBits); err != nil {
		return err
	}
	if err := forceEach(s, "MatMul", ptx.MatMuls(s.compute, s.target())); err != nil {
		return err
	}
	if err := forceEach(s, "Attention", ptx.Attentions(s.compute)); err != nil {
		return err
	}
	s.compileTheRest()
	if s.failures > 0 {
		return fmt.Errorf("%v: %d checks failed", s.compute, s.failures)
	}
	return nil
}

// target leaves out the kernels that are switched off. Opening a device has already refused a wrong switch.
func (s *suite) target() ptx.Target {
	if off, _ := cuda.SwitchedOff(); slices.Contains(off, "wgmma") {
		return ptx.SM80
	}
	return cuda.TargetOf(s.gpu.Properties())
}

func (s *suite) only(wanted func(conformance.Case) bool) []conformance.Case {
	return slices.DeleteFunc(slices.Clone(s.cases), func(c conformance.Case) bool { return !wanted(c) })
}

// forceEach runs an op's cases with each of its kernels in turn, and the last for what that one cannot take.
func forceEach[K ptx.Kernel](s *suite, op string, choices []K) error {
	// The two families sum in different orders, so a batch that mixes them need not keep its bits.
	cases := s.only(func(c conformance.Case) bool { return strings.HasSuffix(c.Op, op) && c.Class != conformance.SameBits })
	// Making and comparing operands takes far longer than a GPU does, so each kernel gets a core.
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, k := range choices {
		group.Go(func() error { return force(s, k, choices, cases) })
	}
	return group.Wait()
}

func force[K ptx.Kernel](s *suite, k K, choices []K, cases []conformance.Case) error {
	withheld := map[string]bool{}
	for _, other := range choices[:len(choices)-1] {
		withheld[other.Name()] = other.Name() != k.Name()
	}
	// The self-test drops a kernel for Hopper unless it can compare its bits with this one's.
	if _, hopper := any(k).(ptx.MatMulWGMMA); hopper {
		delete(withheld, ptx.MatMuls(s.compute, ptx.SM80)[0].Name())
	}
	null := s.gpu.Properties().Null
	if null { // it has no self-test to drop them, and the host's work is the same with any kernel
		clear(withheld)
	}
	device, w, err := s.open(withheld, true)
	if err == nil {
		err = s.check(k.Name(), device, w, cases)
	}
	if err == nil && !w.launched[k.Name()] && !null {
		s.fail("no case launched " + k.Name())
	}
	return err
}

// open returns a device without the withheld kernels. Any other that its self-test drops is a failure.
func (s *suite) open(withheld map[string]bool, small bool) (kernels.Device, *watcher, error) {
	w := &watcher{Driver: s.gpu, withheld: withheld, small: small, launched: map[string]bool{}}
	device, err := cuda.Open(w, s.compute)
	if err != nil {
		return nil, nil, err
	}
	for _, warning := range device.Info().Warnings {
		if !strings.Contains(warning, errWithheld.Error()) {
			s.fail(warning)
		}
	}
	return device, w, nil
}

// startMixtures sets off the self-tests that wait for a mixture, whose launches and downloads must not count as a case's.
func startMixtures(device kernels.Device, w *watcher, cases []conformance.Case) {
	started := map[string]bool{}
	for _, c := range cases {
		if strings.HasPrefix(c.Op, "ExpertMatMul") && !started[c.Op] {
			started[c.Op] = true
			_ = c.Check(device) // it is checked again in its turn
		}
	}
	clear(w.launched)
}

func (s *suite) check(title string, device kernels.Device, w *watcher, cases []conformance.Case) error {
	startMixtures(device, w, cases)
	passed := 0
	for _, c := range cases {
		err := s.repeat(c, device, w)
		if err == nil {
			passed++
			continue
		}
		s.fail(fmt.Sprintf("%s: %v", title, err))
		if fault := s.gpu.Synchronize(); fault != nil {
			return fmt.Errorf("the GPU faulted by the end of %s, so the remaining cases were not run; memcheck can name the kernel: %w", c.Name, fault)
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	maps.Copy(s.launched, w.launched)
	fmt.Fprintf(s.out, "%v, %s: %d of %d cases %s\n", s.compute, title, passed, len(cases), success(s.gpu))
	return nil
}

func (s *suite) repeat(c conformance.Case, device kernels.Device, w *watcher) error {
	var first uint64
	for run := range s.runs {
		w.downloads.Reset()
		err := c.Check(device)
		if s.gpu.Properties().Null && (err == nil || errors.As(err, new(conformance.Mismatch))) {
			continue
		}
		if err != nil {
			return err
		}
		if run == 0 {
			first = w.downloads.Sum64()
		} else if w.downloads.Sum64() != first {
			return fmt.Errorf("%s: run %d gave other bits than the first, which points to a race", c.Name, run+1)
		}
	}
	return nil
}

// compileTheRest names the variants that no case reached, so that the report claims nothing for them.
func (s *suite) compileTheRest() {
	variants := ptx.Variants(s.compute, s.target())
	var idle []string
	for _, k := range variants {
		if s.launched[k.Name()] {
			continue
		}
		idle = append(idle, k.Name())
		source, err := ptx.Render(k, s.target())
		if err == nil {
			_, err = s.gpu.Compile(source, k.Name())
		}
		if err != nil {
			s.fail(err.Error())
		}
	}
	fmt.Fprintf(s.out, "%v: the cases launched %d of %d variants; runs of each case: %d\n", s.compute, len(variants)-len(idle), len(variants), s.runs)
	if len(idle) > 0 {
		fmt.Fprintf(s.out, "%v: compiled, but reached by no case: %s\n", s.compute, strings.Join(idle, " "))
	}
}

func (s *suite) fail(message string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.failures++
	fmt.Fprintf(s.out, "FAILED %v, %s\n", s.compute, message)
}
