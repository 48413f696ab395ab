package fitting

import (
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
	"lmx/runtime/tensor"
)

var parameterBlock = &step.Schema{
	Type:  "parameter",
	Named: true,
	Doc:   "A tensor or a number to be fitted, which the block's expressions read as `param.NAME`.",
	Attributes: []step.Attribute{
		{Name: "initial", Type: lang.AnyTensor, PerRow: true, Required: true, Provides: []string{passes.ParamVariable},
			Doc: "Its first values, and so its axes, as in `0.03 * random({ width = 768 }, var.seed)`. It may read the parameters above it. If it reads the row, it is the mean over the fold's training rows and their tokens."},
		{Name: "trained", Type: lang.Bool, Default: true, Doc: "If false, it keeps those values. That centres or scales by the training rows alone."},
	},
}

// A rowMean is a formula that gives one tensor for a fold: a parameter's first values, or an average.
type rowMean struct {
	*lang.Formula
	columnType table.Type
	isTrained  bool
}

func (f *fitter) readParameters() {
	for _, b := range f.Nested("parameter") {
		b.CheckName()
		initial := lang.NewFormula(lang.Part{Name: b.Name, Expr: b.Expr("initial")}, nil, b.Scope, f.over)
		p := f.newRowMean(initial)
		p.isTrained, f.parameters = b.Bool("trained") || !b.Known("trained"), append(f.parameters, p)
	}
	if len(f.trainedParameters()) == 0 {
		f.Errorf("", "Nothing to fit", "Give at least one parameter block that is trained.")
	}
}

func (f *fitter) trainedParameters() []*rowMean {
	return slices.DeleteFunc(slices.Clone(f.parameters), func(p *rowMean) bool { return !p.isTrained })
}

// means lists the parameters and the averages, which are the columns of the fit's table.
func (f *fitter) means() []*rowMean { return slices.Concat(f.parameters, f.averages) }

func (f *fitter) newRowMean(formula *lang.Formula) *rowMean {
	_, taken := table.RecordOf(fitFields...).Field(formula.Name)
	if taken || formula.Name == table.IDColumn || slices.ContainsFunc(f.means(), func(m *rowMean) bool { return m.Name == formula.Name }) {
		f.Report(lang.Errorf(formula.Expr.Range(), "Name collides with a column", "The fit's table already has a column named %q.", formula.Name))
	}
	m := &rowMean{Formula: formula, columnType: table.Activations.Type()}
	value, diags := m.At(step.AnyRow, f.parameterVariables(nil, false))
	t, more := m.Tensor(step.AnyRow, value)
	if f.Report(append(diags, more...)); t != nil {
		m.columnType = lang.ColumnOf(m.ownShape(t.Shape()))
	}
	return m
}

// ownShape leaves out the tokens that a mean over rows takes away.
func (m *rowMean) ownShape(each tensor.Shape) tensor.Shape {
	if m.ReadsRow() {
		return each.Without(tensor.Token)
	}
	return each
}

// parameterVariables returns "param" and "average", from values as a table holds them, or unknown ones. While training, those that are trained are the fit's own.
func (f *fitter) parameterVariables(values map[string]any, whileTraining bool) map[string]cty.Value {
	object := func(means []*rowMean) cty.Value {
		all := map[string]cty.Value{}
		for _, m := range means {
			value := cty.UnknownVal(lang.CtyType(m.columnType))
			if known, ok := values[m.Name]; ok {
				value = lang.ToCty(known, m.columnType)
			}
			if t := lang.AsTensor(value); whileTraining && m.isTrained && t.Err() == nil {
				value = (&lang.Tensor{Tensor: tensor.Parameter(m.Name, t.Shape()), InPass: true}).Value()
			}
			all[m.Name] = value
		}
		return lang.Object(all)
	}
	return map[string]cty.Value{passes.ParamVariable: object(f.parameters), passes.AverageVariable: object(f.averages)}
}

// addMeans works out each in turn over a fold's training rows, and adds it to the values as a table holds it.
func (f *fitter) addMeans(values map[string]any, means []*rowMean, rows []int) error {
	for _, m := range means {
		t, err := m.over(rows, f.parameterVariables(values, false))
		if err != nil {
			return err
		}
		if t.Shape().Has(tensor.Token) {
			return m.Errorf(step.AnyRow, "the result cannot have the axis %q, along which a fit finds its examples; rename it", tensor.Token)
		}
		if values[m.Name], err = storedParameter(t); err != nil {
			return m.Errorf(step.AnyRow, "%v", err)
		}
		m.columnType = lang.ColumnOf(t.Shape())
	}
	return nil
}

func (m *rowMean) over(rows []int, provided map[string]cty.Value) (*tensor.Tensor, error) {
	var terms []*tensor.Tensor
	count := 0
	for _, row := range rows {
		value, diags := m.At(row, provided)
		t, more := m.Tensor(row, value)
		if diags = append(diags, more...); diags.HasErrors() {
			return nil, diags
		} else if t == nil {
			return nil, m.Errorf(row, "the result is null")
		} else if !m.ReadsRow() {
			return t.Tensor, nil
		}
		tokens := t.Shape().Without(m.ownShape(t.Shape()).Names()...)
		terms, count = append(terms, tensor.Sum(t.Tensor, tokens.Names()...)), count+tokens.Elements()
	}
	return tensor.Div(tensor.Total(terms), tensor.Scalar(float64(count))), nil
}

// storedParameter is a number, or a tensor that many rows will use.
func storedParameter(t *tensor.Tensor) (any, error) {
	stored, err := (&lang.Tensor{Tensor: t}).Store()
	if err != nil {
		return nil, err
	}
	values := stored.Values()
	if slices.ContainsFunc(values, func(x float32) bool { return table.Number(float64(x)) == nil }) {
		return nil, errors.New("a value is not finite")
	} else if len(stored.Axes) == 0 {
		return float64(values[0]), nil
	}
	stored.IsShared = true
	return stored, nil
}
