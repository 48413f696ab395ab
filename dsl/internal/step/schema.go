package step

import (
	"fmt"
	"io"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/internal/plot"
	"lmx/internal/store"
	"lmx/internal/table"
)

// Schema declares a block type.
type Schema struct {
	Type string
	Doc  string
	// Named blocks take one label, and may be repeated under different names.
	Named bool
	// Repeated lets a block without a name appear more than once.
	Repeated   bool
	Attributes []Attribute
	Blocks     []*Schema

	// Yields documents the result, table by table.
	Yields []Yield
	// Costly blocks never compute before the run, even if their inputs are known.
	Costly bool
	// ByRow blocks run a model on each row of over alone, so that shards can share the rows.
	ByRow bool
	// Streams reports whether a block that is not ByRow works row by row too, so that it can take a large table in parts.
	Streams func(*Args) bool
	// A block that Presents only shows what others found.
	Presents bool
	// Lenient names an attribute that is null, and no mistake, if it cannot be evaluated in the run.
	Lenient string
	// Build makes the result. If Args.Ready is false, it returns an outline:
	// pending tables and unknown values of the right types.
	Build func(*Args) (Result, error)
	// BuildAll, in place of Build, gets all the instances of a for_each at once.
	BuildAll func([]*Args) ([]Result, error)
}

// Builds reports whether the block has a result.
func (s *Schema) Builds() bool { return s.Build != nil || s.BuildAll != nil }

// BuildOne builds one instance, whichever way the block is written.
func (s *Schema) BuildOne(a *Args) (Result, error) {
	if s.Build != nil {
		return s.Build(a)
	}
	results, err := s.BuildAll([]*Args{a})
	if len(results) == 0 {
		return Result{}, err
	}
	return results[0], err
}

// BuildEach builds some instances, whichever way the block is written.
func (s *Schema) BuildEach(instances []*Args) (results []Result, err error) {
	if s.BuildAll != nil {
		return s.BuildAll(instances)
	}
	results = make([]Result, len(instances))
	for i := 0; i < len(instances) && err == nil; i++ {
		results[i], err = s.Build(instances[i])
	}
	return results, err
}

// Attribute declares one attribute of a block.
type Attribute struct {
	Name     string
	Type     lang.Type
	Doc      string
	Required bool
	// Default is a string, int, float64 or bool. Null also selects it.
	Default any
	// PerRow attributes may refer to row. Build evaluates them, through Args.Row.
	PerRow bool
	// Provides lists the names, such as x, that Build gives the expression beside the spec's.
	Provides []string
	// Literal attributes, such as a type constraint, are never evaluated.
	Literal bool
	OneOf   []string
	Bound   Bound
}

// Bound restricts a number, or each of a list.
type Bound struct {
	Text  string
	holds func(float64) bool
}

// AtLeast is the bound x ≥ low.
func AtLeast(low float64) Bound {
	return Bound{fmt.Sprintf("at least %v", low), func(x float64) bool { return x >= low }}
}

// Above is the bound x > low.
func Above(low float64) Bound {
	return Bound{fmt.Sprintf("above %v", low), func(x float64) bool { return x > low }}
}

// From is the bound low ≤ x ≤ high.
func From(low, high int) Bound {
	return Bound{fmt.Sprintf("from %d to %d", low, high), func(x float64) bool { return x >= float64(low) && x <= float64(high) }}
}

// Share is the bound 0 < x < 1, or 0 < x ≤ 1 if whole is set.
func Share(whole bool) Bound {
	if whole {
		return Bound{"above 0 and at most 1", func(x float64) bool { return x > 0 && x <= 1 }}
	}
	return Bound{"above 0 and below 1", func(x float64) bool { return x > 0 && x < 1 }}
}

// Rate is the bound 0 ≤ x < 1.
func Rate() Bound {
	return Bound{"at least 0 and below 1", func(x float64) bool { return x >= 0 && x < 1 }}
}

// Yield documents the fields of one part of a result.
type Yield struct {
	Doc    string
	Fields []table.Field
}

// Result is what a block makes. Every field is optional.
type Result struct {
	// Table is what over reads when it names the block.
	Table *table.Table
	// Stream, in place of Table, writes as Parquet a table that is too large to hold.
	Stream func(io.Writer) error
	// Parts are further tables, which are attributes of the block.
	Parts map[string]*table.Table
	// Values are the block's other attributes.
	Values map[string]cty.Value
	// Handle is what blocks that refer to this one get, through lang.AsHandle.
	Handle any
	// Files are written to the results' plots folder, each under its extension.
	Files map[string][]byte
	// Figure is shown in the report, whether or not the spec lays that out.
	Figure *plot.Figure
	// Probe is written to the results' probes folder.
	Probe []byte
	// Autoencoder has files by name, for a folder of their own in the results' autoencoders folder.
	Autoencoder map[string][]byte
	// Sheet is written to the results' sheets folder.
	Sheet []byte
	// Checkpoint is written to the results' checkpoints folder.
	Checkpoint *Checkpoint
	Verdict    *Verdict
}

// A Verdict is the outcome of a check.
type Verdict struct {
	Passed  bool
	Message string
	At      hcl.Range
}

// Checkpoint is a model that a block makes.
type Checkpoint struct {
	// Key identifies the content.
	Key store.Key
	// Write creates the folder.
	Write func(dir string) error
}

// Value returns what a reference to the block gives.
func (r Result) Value() cty.Value {
	attributes := map[string]cty.Value{}
	for name, v := range r.Values {
		attributes[name] = v
	}
	for name, t := range r.Parts {
		attributes[name] = lang.TableValue(t)
	}
	return lang.StepValue(r.Table, r.Handle, attributes)
}

func (a Attribute) defaultValue() cty.Value {
	switch v := a.Default.(type) {
	case string:
		return lang.Text(v)
	case int:
		return cty.NumberIntVal(int64(v))
	case float64:
		return cty.NumberFloatVal(v)
	case bool:
		return cty.BoolVal(v)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

// Attribute returns the named attribute. Asking for one that the schema lacks is
// a programmer's mistake.
func (s *Schema) Attribute(name string) Attribute {
	for _, a := range s.Attributes {
		if a.Name == name {
			return a
		}
	}
	panic(fmt.Sprintf("step: %s has no attribute %s", s.Type, name))
}
