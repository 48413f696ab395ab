package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lmx/kernels"
)

// A Precision trades a little accuracy in a model's matrix products for speed and memory. The zero Precision is exact.
// The residual stream, attention, hooks and captures are never narrowed by it.
type Precision struct {
	// Weights is "exact", "int8" or "int4". By default it is "int8" if the Activations are, and otherwise "exact".
	Weights string
	// Activations is "f32", "int8" or "bf16": what the CPU rounds a product's inputs to. With "bf16" the weights are that too.
	Activations string
}

var (
	weightFormats = map[string]kernels.DType{"": 0, "exact": 0, "int8": kernels.I8, "int4": kernels.I4}
	inputFormats  = map[string]kernels.DType{"": 0, "f32": 0, "int8": kernels.I8, "bf16": kernels.BF16}
)

// Validate reports a misspelt name, or two that do not go together.
func (p Precision) Validate() error {
	quantized, knownWeights := weightFormats[p.Weights]
	inputs, knownInputs := inputFormats[p.Activations]
	switch {
	case !knownWeights:
		return fmt.Errorf("unknown weights %q; use int8, int4 or exact, or choose a 16-bit type with dtype", p.Weights)
	case !knownInputs:
		return fmt.Errorf("unknown activations %q; use int8, bf16 or f32", p.Activations)
	case inputs == kernels.I8 && p.Weights == "exact":
		return errors.New("int8 activations need int8 or int4 weights")
	case inputs == kernels.BF16 && quantized != 0:
		return fmt.Errorf("bf16 activations do not go with %s weights; use int8 activations", p.Weights)
	}
	return nil
}

func (p Precision) format() kernels.Format {
	f := kernels.Format{Quantized: weightFormats[p.Weights], Inputs: inputFormats[p.Activations]}
	if f.Inputs == kernels.I8 {
		f.Quantized = cmp.Or(f.Quantized, kernels.I8)
	}
	return f
}

// IsExact reports whether nothing is narrowed.
func (p Precision) IsExact() bool { return p.format() == kernels.Format{} }

// IsQuantized reports whether the weights are converted to whole numbers.
func (p Precision) IsQuantized() bool { return p.format().Quantized != 0 }

func (p Precision) String() string {
	var parts []string
	if f := p.format(); f.Quantized != 0 {
		parts = append(parts, f.Quantized.String()+" weights")
	}
	if f := p.format(); f.Inputs != 0 {
		parts = append(parts, f.Inputs.String()+" activations")
	}
	return cmp.Or(strings.Join(parts, " and "), "exact")
}

// Numerics is what the precision adds to the end of a device's.
func (p Precision) Numerics() (suffix string) {
	f := p.format()
	if f.Quantized != 0 {
		suffix += "/" + f.Quantized.String()
	}
	if f.Inputs != 0 {
		suffix += "/" + f.Inputs.String() + "-activations"
	}
	return suffix
}

// check refuses what the device has no kernels for.
func (d *Device) check(p Precision) error {
	f := p.format()
	switch {
	case f.Inputs != 0 && !d.isCPU:
		return fmt.Errorf("%v activations are for the CPU, and a GPU computes in its dtype; leave them out, or use the device cpu", f.Inputs)
	case f.Inputs != 0 && !slices.Contains(d.info.Inputs, f.Inputs):
		needs := map[kernels.DType]string{kernels.I8: "AVX2 or NEON's sdot", kernels.BF16: "AVX-512 BF16"}[f.Inputs]
		return fmt.Errorf("%v activations need a processor with %s, and this is %s; leave them out", f.Inputs, needs, d.info.Name)
	case f.Quantized != 0:
		return d.info.Int8Fault
	}
	return nil
}

// WithPrecision returns the checkpoint with a precision of its own, which it has on any device.
func (c *Checkpoint) WithPrecision(p Precision) (*Checkpoint, error) {
	return &Checkpoint{
		repos: c.repos, source: c.source, adapter: c.adapter, config: c.config, outline: c.outline, sizes: c.sizes, preview: c.preview, precision: &p,
	}, p.Validate()
}

// KeepConverted has Load keep the weights that it quantizes in a folder, and map those that are there.
// The folder must be for this checkpoint's files alone.
func (c *Checkpoint) KeepConverted(folder string) { c.converted = folder }

// Precision is the checkpoint's own, or else the device's.
func (c *Checkpoint) Precision(d *Device) Precision { return *cmp.Or(c.precision, &d.precision) }
