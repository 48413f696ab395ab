package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"lmx/kernels"
	"lmx/kernels/cuda/driver"
	"lmx/kernels/ptx"
)

const oldestCapability = 80

type device struct {
	driver          driver.Driver
	compute         kernels.DType
	target          ptx.Target
	overlaps        bool // a launch starts before the one ahead has finished
	multiprocessors int
	segment         int // a product that is deeper is summed in segments
	info            kernels.Info

	// The kernels to choose from, less those that failed the self-test.
	matMuls    []ptx.MatMul
	attentions []ptx.Attention

	int8MatMuls  []ptx.MatMul // none can be replaced: one that fails the self-test refuses int8 weights
	mxfp4MatMuls []ptx.MatMul // likewise
	int4MatMuls  []ptx.MatMul // likewise
	int4Test     *error       // nil until int4 is first needed

	functions   map[ptx.Kernel]function
	derived     map[derivation]ptx.MatMul
	queue       queue
	fusionParts kernels.FusionParts // for a fusion that runs as its parts
	partials    kernels.Tensor      // the sums of segments, of attention or of a product; allocated when first needed
	launches    int64
	training    training

	// expertTests has the outcome of each self-test for mixtures that has begun, by the weights' format. If it is nil, none is made.
	expertTests map[kernels.DType]error
}

// Open tests a GPU and returns it as a device that computes in BF16 (the default), F16 or F32.
// The device owns the driver, and closes it even if Open fails. The test runs in this process; see [OpenCards].
func Open(gpu driver.Driver, compute kernels.DType) (kernels.Device, error) {
	return openOne(gpu, compute, nil)
}

func openOne(gpu driver.Driver, compute kernels.DType, found findings) (kernels.Device, error) {
	d := newDevice(gpu, cmp.Or(compute, kernels.BF16))
	if err := d.start(found, func(progress) {}); err != nil {
		return nil, errors.Join(err, gpu.Close())
	}
	return d, nil
}

func newDevice(gpu driver.Driver, compute kernels.DType) *device {
	card := gpu.Properties()
	target := TargetOf(card)
	return &device{
		driver: gpu, compute: compute, target: target, overlaps: card.Hopper, multiprocessors: card.Multiprocessors, info: kernels.Info{Compute: compute},
		matMuls: ptx.MatMuls(compute, target), attentions: ptx.Attentions(compute), int8MatMuls: ptx.Int8MatMuls(compute),
		mxfp4MatMuls: ptx.MXFP4MatMuls(compute), int4MatMuls: ptx.Int4MatMuls(compute),
		functions: map[ptx.Kernel]function{}, derived: map[derivation]ptx.MatMul{}, queue: newQueue(), segment: usualSegment,
	}
}

// TargetOf is the instruction set that a card is given.
func TargetOf(card driver.Properties) ptx.Target {
	if card.Hopper {
		return ptx.SM90
	}
	return ptx.SM80
}

// start applies the switches, and makes the checks of the self-test that have no finding yet.
func (d *device) start(found findings, report func(progress)) error {
	card := d.driver.Properties()
	if !slices.Contains([]kernels.DType{kernels.BF16, kernels.F16, kernels.F32}, d.compute) {
		return fmt.Errorf("a GPU cannot compute in %v: use bf16, f16 or f32", d.compute)
	}
	if card.ComputeCapability < oldestCapability {
		return fmt.Errorf("%s is sm_%d, and the kernels need sm_%d (Ampere) or later: use a newer card, or --device cpu",
			card.Name, card.ComputeCapability, oldestCapability)
	}
	off, err := SwitchedOff()
	if err != nil {
		return err
	}
	for _, feature := range off {
		d.switchOff(feature)
	}
	if !card.Null {
		test := selfTest{device: d, findings: findings{}, report: report}
		maps.Copy(test.findings, found)
		if err := test.perform(); err != nil {
			return fmt.Errorf("%s failed its self-test, so its results cannot be trusted; use --device cpu: %w", card.Name, err)
		}
		d.expertTests = map[kernels.DType]error{}
	}
	d.launches, d.training.tested = 0, card.Null
	d.describe()
	return nil
}

func (d *device) Info() kernels.Info { return d.info }
func (d *device) Launches() int64    { return d.launches }
func (d *device) Close() error       { return d.driver.Close() }

func (d *device) Run(ops []kernels.Op) error {
	if err := d.vouchForExperts(ops); err != nil {
		return err
	}
	d.queue.reset()
	if err := d.runAll(ops); err != nil {
		return err
	}
	d.launches += int64(len(d.queue.launches))
	return d.queue.flush(d.driver, ops)
}

func (d *device) runAll(ops []kernels.Op) error {
	for _, op := range ops {
		if err := d.run(op); err != nil {
			return fmt.Errorf("%T: %w", op, err)
		}
	}
	return nil
}

func (d *device) run(op kernels.Op) error {
	switch op := op.(type) {
	case *kernels.Embed:
		return d.embed(op)
	case *kernels.MatMul:
		return d.matMul(op)
	case *kernels.GatedMatMul:
		return d.gatedMatMul(op)
	case *kernels.RopeAndStore:
		return d.ropeAndStore(op)
	case *kernels.Norm:
		return d.norm(op)
	case *kernels.Activate:
		return d.activate(op)
	case *kernels.Rope:
		return d.rope(op)
	case *kernels.Copy:
		return d.copyRows(op)
	case *kernels.Add:
		return d.add(op)
	case *kernels.StoreKV:
		return d.storeKV(op)
	case *kernels.Attention:
		return d.attention(op)
	case *kernels.AttentionMix:
		return d.attentionMix(op)
	case *kernels.AttentionScores:
		return d.attentionScores(op)
	case *kernels.AttentionSoftmax:
		return d.attentionSoftmax(op)
	case *kernels.Hook:
		return d.hook(op)
	case *kernels.LogSoftmax:
		return d.logSoftmax(op)
	case *kernels.Entropy:
		return d.entropy(op)
	case *kernels.TopK:
		return d.topK(op)
	case *kernels.Draw:
		return d.draw(op)
	case *kernels.DrawTruncated:
		return d.drawTruncated(op)
	}
	return d.runExperts(op)
}
