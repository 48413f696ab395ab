package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lmx/kernels"
	"lmx/kernels/conformance"
	"lmx/kernels/cuda/driver"
	"lmx/kernels/ptx"
)

// findings say why each check of a self-test failed, or hold "" for one that passed. A self-test repeats no check that has
// a finding, so it can go on in a new process after a fault, and be settled in a process that launches nothing.
type findings map[string]string

// A progress tells of a check that is about to be made, or has been.
type progress struct {
	Check   string
	Made    bool
	Failure string
}

// A selfTest checks a device against plain Go, and takes from it whatever fails and can be done without.
type selfTest struct {
	*device
	findings findings
	report   func(progress)

	fault        error // a check has left the GPU unusable by this process
	overlapFault error // a check passed only without overlapped launches
}

// perform starts again without overlapped launches if they are to blame for a failure.
func (t *selfTest) perform() error {
	matMuls, attentions, noGraphs := t.matMuls, t.attentions, t.queue.noGraphs
	err := t.checkAll()
	if t.overlapFault != nil && t.fault == nil {
		t.matMuls, t.attentions, t.queue.noGraphs, t.info.Int8Fault, t.info.Warnings = matMuls, attentions, noGraphs, nil, nil
		t.warn("overlapped launches failed their self-test, so each kernel waits for the one before it: %v", t.overlapFault)
		t.switchOff(overlap)
		t.overlapFault = nil
		err = t.checkAll()
	}
	return cmp.Or(t.fault, err)
}

// checkAll checks each kernel of the two ops that have a choice. Then it checks every op as it will be run, and a graph.
func (t *selfTest) checkAll() error {
	withGraphs := !t.queue.noGraphs
	t.switchOff(graphs)
	if err := keepWorking(t, &t.matMuls, t.checkMatMul); err != nil {
		return err
	}
	checkAttention := func(k ptx.Attention, _ []ptx.Attention) error { return attentionTrial(k).check(t.device) }
	if err := keepWorking(t, &t.attentions, checkAttention); err != nil {
		return err
	}
	for _, k := range t.int8MatMuls {
		if onTensorCores(k) { // the cases below reach the other
			t.tryInt8("kernel "+k.Name(), func() error { return t.checkQuantizedMatMul(k, kernels.I8) })
		}
	}
	for _, c := range conformance.Cases(t.compute, conformance.Tiny) {
		check := func() error { return c.Check(t.device) }
		if strings.HasSuffix(c.Op, "Int8") {
			t.tryInt8(c.Name, check)
		} else if err := t.try(c.Name, check); err != nil {
			return err
		}
	}
	if err := t.try("a chain of launches", func() error { return graphTrial.check(t.device) }); err != nil || !withGraphs {
		return err
	}
	err := t.try("a CUDA graph", t.checkGraphs)
	if t.queue.noGraphs = err != nil; err != nil {
		t.warn("CUDA graphs failed their self-test, so kernels are launched one by one: %v", err)
	}
	return nil
}

func (t *selfTest) tryInt8(name string, check func() error) {
	if t.info.Int8Fault != nil {
		return
	}
	if err := t.try(name, check); err != nil {
		t.info.Int8Fault = fmt.Errorf("an int8 kernel failed its self-test, so this GPU cannot use --weights int8: %w", err)
		t.warn("%v", t.info.Int8Fault)
	}
}

// checkGraphs leaves the device with no graph.
func (t *selfTest) checkGraphs() error {
	t.queue = newQueue()
	err := graphTrial.check(t.device)
	for key := range t.queue.graphs {
		err = cmp.Or(err, t.queue.forget(t.driver, key))
	}
	err, t.queue = cmp.Or(err, t.queue.refusal), newQueue()
	return err
}

// try makes a check, and finds out whether overlapped launches are to blame for its failure.
func (t *selfTest) try(name string, check func() error) error {
	if !t.overlaps {
		return t.outcome(name, check)
	}
	err := t.outcome(name+" with overlapped launches", check)
	if err != nil {
		t.setOverlaps(false)
		if t.outcome(name, check) == nil {
			t.overlapFault = fmt.Errorf("%s: %w", name, err)
		}
		t.setOverlaps(true)
	}
	return err
}

// outcome is a check's finding, which it makes if need be.
func (t *selfTest) outcome(name string, check func() error) error {
	if err := cmp.Or(t.fault, t.overlapFault); err != nil {
		return err
	}
	if _, made := t.findings[name]; !made {
		t.report(progress{Check: name})
		err := check()
		if fault := t.driver.Synchronize(); fault != nil {
			err = cmp.Or(err, fault)
			t.fault = fmt.Errorf("%s left the GPU unusable, which %s may avoid: %w", name, driver.Switches, err)
		}
		t.findings[name] = ""
		if err != nil {
			t.findings[name] = err.Error()
		}
		t.report(progress{name, true, t.findings[name]})
	}
	if failure := t.findings[name]; failure != "" {
		return errors.New(failure)
	}
	return nil
}

// keepWorking tries each of a device's choices as its only one, from the simplest up. The last can stand in
// for all the others, and nothing can for it.
func keepWorking[K ptx.Kernel](t *selfTest, choices *[]K, check func(k K, working []K) error) error {
	var working []K
	for _, k := range slices.Backward(*choices) {
		*choices = []K{k}
		switch err := t.try("kernel "+k.Name(), func() error { return check(k, working) }); {
		case err == nil:
			working = slices.Insert(working, 0, k)
		case working == nil:
			return fmt.Errorf("kernel %s, which nothing can replace: %w", k.Name(), err)
		default:
			t.warn("kernel %s failed its self-test and was replaced by a slower one: %v", k.Name(), err)
		}
	}
	*choices = working
	return nil
}

func (d *device) checkMatMul(k ptx.MatMul, working []ptx.MatMul) error {
	err := matMulTrial(k, 0).check(d)
	if _, gateable := k.(ptx.Gateable); gateable {
		for _, f := range ptx.Gates {
			if err == nil {
				err = gatedTrial(k, f).check(d)
			}
		}
	}
	defer d.shortenSegments()()
	if err == nil && onTensorCores(k) {
		err = roundingTrial.check(d)
	}
	if err == nil && onHopper(k) {
		portable := slices.IndexFunc(working, func(other ptx.MatMul) bool { return !onHopper(other) })
		err = d.checkSameBits(k, working[portable])
	}
	return err
}

func (d *device) checkQuantizedMatMul(k ptx.MatMul, format kernels.DType) error {
	choices := d.matMulsFor(format)
	defer func(all []ptx.MatMul) { *choices = all }(*choices)
	*choices = []ptx.MatMul{k}
	if err := matMulTrial(k, format).check(d); err != nil {
		return err
	}
	defer d.shortenSegments()()
	return segmentsTrial(format).check(d)
}

// vouchForInt4 checks the products for int4 when a matrix first needs them, as vouchForExperts does.
func (d *device) vouchForInt4(m kernels.Matrix) error {
	if m.Quantized != kernels.I4 || d.expertTests == nil {
		return nil
	}
	if d.int4Test == nil {
		defer func(launches int64) { d.launches = launches }(d.launches)
		d.int4Test = new(error) // the test's own weights come here too
		if err := d.checkInt4(); err != nil {
			*d.int4Test = fmt.Errorf("an int4 kernel failed its self-test, so this GPU cannot use int4 weights: %w", err)
		}
	}
	return *d.int4Test
}

func (d *device) checkInt4() (err error) {
	for _, k := range d.int4MatMuls {
		if onTensorCores(k) { // the cases below reach the other
			if err := d.checkQuantizedMatMul(k, kernels.I4); err != nil {
				return fmt.Errorf("%s: %w", k.Name(), err)
			}
		}
	}
	for _, c := range conformance.FormatCases(d.compute, kernels.Format{Quantized: kernels.I4}, conformance.Tiny) {
		if err == nil && c.Op == "MatMulInt4" {
			err = c.Check(d)
		}
	}
	return err
}

// shortenSegments lasts until restore, which also gives back the memory of the segments' sums.
func (d *device) shortenSegments() (restore func()) {
	d.segment = shortestSegment
	return func() {
		d.Free(d.partials.Buffer)
		d.segment, d.partials = usualSegment, kernels.Tensor{}
	}
}

// checkSameBits compares two kernels that one model's batches would be shared between.
func (d *device) checkSameBits(k, other ptx.MatMul) error {
	d.matMuls = []ptx.MatMul{other}
	want, otherErr := roundingTrial.play(d)
	d.matMuls = []ptx.MatMul{k}
	got, err := roundingTrial.play(d)
	if err := errors.Join(err, otherErr); err != nil || slices.Equal(got, want) {
		return err
	}
	return errors.New("it rounds differently from " + other.Name() + ", so a token's result would depend on its batch")
}
