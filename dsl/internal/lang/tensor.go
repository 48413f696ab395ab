package lang

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
	"lmx/runtime/tensor"
)

// A Tensor is a tensor as expressions pass it on. Its values are computed when a column or a number needs them.
type Tensor struct {
	*tensor.Tensor
	Origin
	// InPass marks what is made of a pass's activations or of a parameter. Any other tensor that varies stands for one that the run will give.
	InPass bool

	stored    *table.Tensor // that it was read from, if it is just that
	asCapture bool          // it is for an attribute that takes activations
}

// An Origin says where a tensor belongs, as far as all that went into it agree.
type Origin struct {
	Site   runtime.Site
	Layers []int // if the tensor has no axis for them
	// Source is the model's folder or name. Label, which may have to read its files, is set if that is.
	Source string
	Label  func() (table.Model, error)
}

// joined is the origin of a tensor that is made of others.
func joined(shape tensor.Shape, parts []*Tensor) (o Origin) {
	var sites, layers, models []Origin
	for _, t := range parts {
		if t.Site != "" {
			sites = append(sites, t.Origin)
		}
		if t.Layers != nil {
			layers = append(layers, t.Origin)
		}
		if t.Label != nil {
			models = append(models, t.Origin)
		}
	}
	if sites = slices.CompactFunc(sites, func(a, b Origin) bool { return a.Site == b.Site }); len(sites) == 1 {
		if _, columns := sites[0].Site.Axes(); shape.Has(string(columns)) {
			o.Site = sites[0].Site
		}
	}
	if layers = slices.CompactFunc(layers, func(a, b Origin) bool { return slices.Equal(a.Layers, b.Layers) }); len(layers) == 1 && !shape.Has(tensor.Layer) {
		o.Layers = layers[0].Layers
	}
	if models = slices.CompactFunc(models, func(a, b Origin) bool { return a.Source == b.Source }); len(models) == 1 {
		o.Source, o.Label = models[0].Source, models[0].Label
	}
	return o
}

// tensorType is that of every tensor that is known, and of one that is unknown in its axes too. That may yet prove to be a number.
var tensorType = cty.Capsule("tensor", reflect.TypeFor[Tensor]())

// shapedTypes are those of unknown tensors whose axes are known. cty keeps nothing of an unknown value but its type.
var shapedTypes sync.Map

type shapeOfType struct{}

// TensorType is the type of an unknown tensor of a shape. With no axes that is a number.
func TensorType(shape tensor.Shape) cty.Type {
	if len(shape) == 0 {
		return cty.Number
	}
	shape = slices.Clone(shape)
	for i := range shape {
		shape[i].PromptTokens = 0
	}
	t, _ := shapedTypes.LoadOrStore(table.JSON(shape), cty.CapsuleWithOps("tensor", reflect.TypeFor[Tensor](), &cty.CapsuleOps{
		ExtensionData: func(key any) any {
			if key == (shapeOfType{}) {
				return shape
			}
			return nil
		},
	}))
	return t.(cty.Type)
}

func isTensor(t cty.Type) bool {
	return t.IsCapsuleType() && t.EncapsulatedType() == reflect.TypeFor[Tensor]()
}

// actsAsTensor reports whether operators and functions take a value as a tensor. A step's values for each token are one.
func actsAsTensor(t cty.Type) bool {
	return isTensor(t) || t.IsCapsuleType() && (t.Equals(opaqueTypes[table.TokenFloats]) || t.Equals(opaqueTypes[table.TokenIDs]))
}

// Value returns the tensor as expressions see it. One that stands for a result of the run is unknown.
func (t *Tensor) Value() cty.Value {
	if t.Varies() && !t.InPass {
		return cty.UnknownVal(TensorType(t.Shape()))
	}
	return cty.CapsuleVal(tensorType, t)
}

// TensorValue returns a tensor that does not come from a pass. One with no axes is a number.
func TensorValue(t *tensor.Tensor, origin Origin) (cty.Value, error) {
	c := &tensorCall{}
	value := c.resultFrom(t, origin)
	return value, c.err
}

// UnknownTensor is a tensor of which not even the axes are known.
var UnknownTensor = cty.UnknownVal(tensorType)

// The reasons for which an argument gives no tensor, and its function none either. They are no mistakes.
var (
	ErrUnknownShape = errors.New("the shape is not known before the run")
	ErrNull         = errors.New("it is null")
)

// Awaited stands for a tensor that the run will give.
func Awaited(shape tensor.Shape) *Tensor { return &Tensor{Tensor: tensor.Input("", shape)} }

// AsTensor returns a tensor, a number or a bool as a tensor. For anything else, the result has an error.
func AsTensor(v cty.Value) *Tensor {
	failed := func(err error) *Tensor { return &Tensor{Tensor: tensor.Failed(err)} }
	tokens := func(count int) tensor.Shape { return tensor.Shape{{Name: tensor.Token, Size: count}} }
	switch t := v.Type(); {
	case v.IsNull():
		return failed(ErrNull)
	case t == cty.DynamicPseudoType || !v.IsKnown() && (t.Equals(tensorType) || isSparse(t)):
		return failed(ErrUnknownShape)
	case !v.IsKnown() && (t == cty.Number || t == cty.Bool):
		return Awaited(nil)
	case !v.IsKnown() && isTensor(t):
		return Awaited(t.CapsuleExtensionData(shapeOfType{}).(tensor.Shape))
	case !v.IsKnown() && actsAsTensor(t):
		return Awaited(tokens(tensor.Unknown))
	case t == cty.Number:
		return &Tensor{Tensor: tensor.Scalar(float(v))}
	case t == cty.Bool:
		return &Tensor{Tensor: tensor.Scalar(table.AsFloat(v.True()))}
	case isTensor(t):
		return v.EncapsulatedValue().(*Tensor)
	case hasItems(t):
		return failed(errors.New(`a list is not a tensor; give it an axis, as in tensor(list, "width") or stack(list, "sample")`))
	case !actsAsTensor(t):
		return failed(fmt.Errorf("%s is not a tensor or a number", describe(v)))
	}
	inside := *v.EncapsulatedValue().(*any)
	values, _ := inside.([]float32)
	for _, id := range asItems[int32](inside) {
		values = append(values, float32(id))
	}
	return &Tensor{Tensor: tensor.New(tokens(len(values)), values)}
}

func asItems[T any](v any) []T {
	items, _ := v.([]T)
	return items
}

// ShapeOf converts a table's axes.
func ShapeOf(axes []table.Axis) tensor.Shape {
	shape := make(tensor.Shape, len(axes))
	for i, a := range axes {
		shape[i] = tensor.Axis(a)
	}
	return shape
}

// AxesOf is the reverse of ShapeOf.
func AxesOf(shape tensor.Shape) []table.Axis {
	axes := make([]table.Axis, len(shape))
	for i, a := range shape {
		axes[i] = table.Axis(a)
	}
	return axes
}

type storedSource struct{ *table.Tensor }

func (s storedSource) Key() (string, error) { return s.Tensor.Key, nil }

func (s storedSource) Read(dst []float32, offset int) error {
	table.ReadFloat32s(dst, s.Data[4*offset:])
	return nil
}

// Stored returns a table's tensor as expressions see it.
func Stored(stored *table.Tensor) *Tensor {
	from := tensor.FromSource
	if stored.IsShared {
		from = tensor.Weights
	}
	t := &Tensor{Tensor: from(ShapeOf(stored.VisibleAxes()), storedSource{stored}), stored: stored}
	if t.Site = runtime.Site(stored.Site); stored.Model.ID != "" {
		t.Source, t.Label = stored.Model.Source, func() (table.Model, error) { return stored.Model, nil }
	}
	if !t.Shape().Has(tensor.Layer) && (t.Site == "" || t.Site.Layered()) {
		t.Layers = stored.Layers
	}
	return t
}

// Store computes the tensor, as a table holds it.
func (t *Tensor) Store() (_ *table.Tensor, err error) {
	if t.stored != nil && (!t.asCapture || t.stored.Axes == nil) {
		return t.stored, nil
	} else if t.InPass {
		return nil, errors.New("a tensor that is made of x, a capture or a parameter has no value outside the pass")
	}
	computed := t.Tensor
	if t.asCapture {
		order, _ := captureOrder(t.Shape())
		computed = tensor.Arrange(computed, order...)
	}
	digest, digestErr := computed.Digest()
	values, err := computed.Values()
	stored := &table.Tensor{
		Key: store.KeyOf("computed", digest).String(), Axes: AxesOf(computed.Shape()), Shape: computed.Shape().Sizes(),
		Site: string(t.Site), Layers: t.Layers, Data: table.Float32Bytes(values),
	}
	if err = cmp.Or(digestErr, err); err == nil && t.Label != nil {
		stored.Model, err = t.Label()
	}
	if t.asCapture {
		stored = stored.AsCapture()
	}
	return stored, err
}

// captureOrder returns a shape's axes in the order of a capture's, if it has no others.
func captureOrder(shape tensor.Shape) (order []string, ok bool) {
	rest := shape.Without(tensor.Token, tensor.Layer).Names()
	if at := slices.IndexFunc(rest, func(name string) bool { return name == table.HeadAxis || name == table.ExpertAxis }); len(rest) == 2 && at >= 0 {
		rest = []string{rest[at], rest[1-at]}
	} else if len(rest) != 1 {
		return nil, false
	}
	return append(slices.DeleteFunc([]string{tensor.Token, tensor.Layer}, func(name string) bool { return !shape.Has(name) }), rest...), true
}

// asActivations accepts a tensor that is laid out as a capture could be.
func asActivations(v cty.Value) (cty.Value, bool) {
	if !isTensor(v.Type()) {
		return v, false
	}
	t := *AsTensor(v)
	if _, fits := captureOrder(t.Shape()); t.Err() != nil || !fits || !v.IsKnown() {
		return v, t.Err() != nil || fits
	}
	t.asCapture = true
	return t.Value(), true
}
