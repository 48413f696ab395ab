package verify

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"lmx/safetensors"
)

// referenceVersion is the newest format that can be read. A file with no version is of the first.
const referenceVersion = "1"

// A Reference is one input and what transformers made of it.
type Reference struct {
	inputIDs, typeIDs, decoderIDs []int32
	greedyIDs                     []int32
	columns                       []int32 // the logits that were kept; nil for all
	logits, halfLogits            array
	states, encoderStates         array
}

// An array is absent if it has no shape.
type array struct {
	shape  []int
	values []float32
}

// ReadReference reads a reference file.
func ReadReference(path string) (*Reference, error) {
	file, err := safetensors.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := readReference(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func readReference(file *safetensors.File) (*Reference, error) {
	if version := cmp.Or(file.Metadata()["lmx_reference"], referenceVersion); version != referenceVersion {
		return nil, fmt.Errorf("the reference has format %q, and this lmx reads format %s; upgrade lmx", version, referenceVersion)
	}
	var failure error
	ids := func(name string) (ids []int32) {
		tensor, ok := file.Tensor(name)
		if !ok {
			return nil
		}
		values, err := tensor.Int64s()
		if err != nil || len(tensor.Shape) != 1 || slices.ContainsFunc(values, func(id int64) bool { return id < 0 || id > math.MaxInt32 }) {
			failure = fmt.Errorf("%q must be I64 of shape [tokens], with no negative value", name)
		}
		for _, id := range values {
			ids = append(ids, int32(id))
		}
		return ids
	}
	floats := func(name string) array {
		tensor, ok := file.Tensor(name)
		if !ok {
			return array{}
		}
		values, err := tensor.Float32s()
		if err != nil || len(values) == 0 || len(tensor.Shape) == 0 {
			failure = fmt.Errorf("%q must be F32, and not empty", name)
		}
		return array{tensor.Shape, slices.Clone(values)}
	}
	r := &Reference{
		inputIDs: ids("input_ids"), typeIDs: ids("token_type_ids"), decoderIDs: ids("decoder_input_ids"),
		greedyIDs: ids("greedy_ids"), columns: ids("logit_columns"),
		logits: floats("logits"), halfLogits: floats("half_logits"),
		states: floats("hidden_states"), encoderStates: floats("encoder_hidden_states"),
	}
	switch {
	case failure != nil:
		return nil, failure
	case r.inputIDs == nil || r.logits.shape == nil:
		return nil, errors.New(`a reference needs "input_ids" and "logits"; make one with verify/python/make_reference.py`)
	case r.halfLogits.shape != nil && !slices.Equal(r.halfLogits.shape, r.logits.shape):
		return nil, errors.New(`"half_logits" and "logits" differ in shape`)
	}
	return r, nil
}
