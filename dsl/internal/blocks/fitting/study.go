package fitting

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"lmx/dsl/internal/blocks/datasets"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/entropy"
	"lmx/internal/probe"
	"lmx/internal/store"
	"lmx/internal/table"
)

var (
	featuresType = lang.Either(lang.Activations, lang.MapOf(lang.Activations))

	// targetAttributes go with target, in both probe and direction.
	targetAttributes = []step.Attribute{
		{Name: "binarize", Type: lang.String, OneOf: []string{"best_split", "median"}, Doc: "How to find a threshold, at or above which a number is true. `best_split` tries 100 from 0 to the largest value, and minimises the variance within both sides."},
		{Name: "min_class_rows", Type: lang.Whole, Default: 2, Bound: step.AtLeast(1), Doc: "For a string target, the training rows that each class needs in each fold."},
		{Name: "small_classes", Type: lang.String, Default: "error", OneOf: []string{"error", "skip"}, Doc: "With `skip`, a class with too few gives a warning, and in that fold only its counts. Its rows still count against the other classes."},
		{Name: "by", Type: lang.MapOf(lang.Key), PerRow: true, Doc: "Key columns: the rows of each combination that occurs are fitted apart."},
	}
)

// study is the data that probes or directions are fitted to.
type study struct {
	byFields []table.Field
	cohorts  []*cohort
	// A study with no split has one fold, in which every row trains.
	unsplit    bool
	innerFolds int
	quiet      bool // its work is too brief for a progress bar

	over     *table.Table // in the order of ids, so that no sum depends on how the input was arranged
	order    []int        // the input's row for each of over's
	folds    *datasets.Folds
	features []*lang.RowExpr
	target   *lang.RowExpr
	by       []*lang.RowExpr
}

// cohort is the rows with one combination of the by keys.
type cohort struct {
	keys  map[string]any
	rows  []int // of the study's table
	split *probe.Split
	// values has each row's target.
	values []any
	// classes has the names that a string target takes, or else one nil.
	classes    []any
	classOf    []any
	targets    [][]foldTarget // by fold, then class
	candidates []*candidate
}

// foldTarget is every row's label while one fold is held out.
type foldTarget struct {
	labels               []bool
	threshold            any
	positives, negatives int
	skipped              bool
}

func newStudy(a *step.Args, over *table.Table) *study {
	s := &study{order: over.RowsByID(), unsplit: !a.Has("split")}
	s.over = over.Select(s.order)
	if !s.unsplit {
		s.folds, _ = step.Handle[*datasets.Folds](a, "split")
	}
	return s
}

// checkStudy checks the attributes over, split, features, target and by. A key
// of by must not be among the fields.
func checkStudy(a *step.Args, over *table.Table, fields []table.Field) *study {
	s := newStudy(a, over)
	s.features, _ = a.RowValues("features", s.over, lang.Activations)
	s.by = a.RowObject("by", s.over, lang.Key)
	for _, e := range s.by {
		tabular.CheckOwnName(a, e, fields)
		s.byFields = append(s.byFields, table.Field{Name: e.Name, Type: e.Type})
	}
	if s.target = a.Row("target", s.over); s.target != nil && !a.Failed() {
		checkTargetType(a, s.target.Type)
	} else if a.Has("binarize") && !a.Failed() {
		a.Errorf("binarize", "Missing required argument", "\"binarize\" needs a \"target\".")
	}
	return s
}

func checkTargetType(a *step.Args, t table.Type) {
	if t.Kind != table.Unknown && (t.Kind == table.Int || t.Kind == table.Float) != a.Has("binarize") {
		a.Errorf("target", "Wrong type", "\"target\" must be a bool, or a number together with \"binarize\", or a string that names the row's class.")
	}
}

// read evaluates a checked study.
func (s *study) read(a *step.Args) (err error) {
	split := &probe.Split{Outer: slices.Repeat([]int{1}, s.over.Len()), Inner: [][]int{make([]int, s.over.Len())}}
	if !s.unsplit {
		if split, err = s.folds.Of(a, s.over); err != nil {
			return err
		}
		s.innerFolds = s.folds.InnerCount
	}
	keys, err := tabular.ColumnsOf(s.by)
	if err != nil {
		return err
	}
	targets, err := tabular.PresentOrNil(s.target, s.over)
	if err != nil {
		return err
	}
	var targetType table.Type
	for _, v := range targets {
		if targetType, err = targetType.Widen(v); err != nil {
			return lang.Errorf(a.Range("target"), "Wrong type", "\"target\" cannot be a column: %v.", err)
		}
	}
	if checkTargetType(a, targetType); a.Failed() {
		return a.Diagnostics
	}

	var small []string
	for _, rows := range tabular.GroupsOf(keys, s.over.Rows()) {
		if len(rows) == 0 {
			continue
		}
		c := &cohort{keys: map[string]any{}, rows: rows, split: split.Select(rows), values: tabular.Pick(targets, rows)}
		within := ""
		for k, column := range keys {
			s.byFields[k].Type, c.keys[column.Name] = column.Type, column.Values[rows[0]]
			within = " among the rows with " + tabular.DescribeKeys(keys, rows[0])
		}
		if targetType.Kind == table.String {
			for _, class := range c.readClasses(c.values, a.Int("min_class_rows"), s.unsplit) {
				small = append(small, class+within)
			}
		} else if err := c.readLabels(a, c.values); err != nil {
			return err
		}
		s.cohorts = append(s.cohorts, c)
	}
	if err := reportSmallClasses(a, small); err != nil {
		return err
	}
	for _, e := range s.features {
		if err := s.readFeature(e); err != nil {
			return err
		}
	}
	return nil
}

func reportSmallClasses(a *step.Args, small []string) error {
	const listed = 5
	text := strings.Join(small[:min(listed, len(small))], "; ")
	if len(small) > listed {
		text += fmt.Sprintf("; and %d more", len(small)-listed)
	}
	switch {
	case len(small) == 0:
	case a.String("small_classes") == "skip":
		a.Session.Display.Printf("Warning: %s: classes with too few training rows are skipped: %s", a.Address, text)
	default:
		return lang.Errorf(a.Range("target"), "Too few rows in a class",
			"Each class needs %d training rows, and one of another class, but %s. Filter such classes out, or set small_classes = \"skip\".", a.Int("min_class_rows"), text)
	}
	return nil
}

// readClasses sets each class against the rest, and describes those that are too small.
func (c *cohort) readClasses(values []any, least int, unsplit bool) (small []string) {
	c.classOf, c.classes = values, slices.Compact(slices.SortedFunc(slices.Values(values), table.Compare))
	c.targets = make([][]foldTarget, len(c.split.Inner))
	for _, class := range c.classes {
		labels := make([]bool, len(values))
		for row, v := range values {
			labels[row] = v == class
		}
		described := false
		for fold := range c.targets {
			t := c.newTarget(fold, labels)
			t.skipped = t.positives < least || t.negatives == 0
			if t.skipped && !described {
				text := fmt.Sprintf("%q has %d of the %d", class, t.positives, t.positives+t.negatives)
				if !unsplit {
					text += fmt.Sprintf(" that train fold %d", fold)
				}
				small, described = append(small, text), true
			}
			c.targets[fold] = append(c.targets[fold], t)
		}
	}
	return small
}

// readLabels reads bools or numbers. With no target, every row is true.
func (c *cohort) readLabels(a *step.Args, values []any) error {
	c.classes, c.classOf = []any{nil}, make([]any, len(values))
	for fold := range c.split.Inner {
		train, _ := probe.Partition(c.split.Outer, fold)
		var seen []float64
		for _, row := range train {
			seen = append(seen, table.AsFloat(values[row]))
		}
		if a.String("binarize") == "best_split" && len(seen) > 0 && slices.Min(seen) < 0 {
			return lang.Errorf(a.Range("target"), "Invalid value", "best_split is for values of 0 or more, and one is %v. Use \"median\".", slices.Min(seen))
		}
		threshold, found := 0.5, any(nil)
		if a.Has("binarize") && len(seen) > 0 {
			if threshold = entropy.BestSplit(seen); a.String("binarize") == "median" {
				slices.Sort(seen)
				threshold = (seen[(len(seen)-1)/2] + seen[len(seen)/2]) / 2
			}
			found = threshold
		}
		labels := make([]bool, len(values))
		for row, v := range values {
			labels[row] = v == nil || table.AsFloat(v) >= threshold
		}
		t := c.newTarget(fold, labels)
		t.threshold = found
		c.targets = append(c.targets, []foldTarget{t})
	}
	return nil
}

func (c *cohort) newTarget(fold int, labels []bool) foldTarget {
	train, _ := probe.Partition(c.split.Outer, fold)
	t := foldTarget{labels: labels}
	for _, row := range train {
		if labels[row] {
			t.positives++
		}
	}
	t.negatives = len(train) - t.positives
	return t
}

// record starts a row of results.
func (c *cohort) record(fold any, class int) map[string]any {
	record := maps.Clone(c.keys)
	if record["fold"] = fold; c.classes[class] != nil {
		record["class"] = c.classes[class]
	}
	return record
}

// labelled marks the columns that a saved tensor file lists beside its tensors.
func labelled(t *table.Table, by []table.Field, names ...string) *table.Table {
	for _, name := range append(table.RecordOf(by...).FieldNames(), names...) {
		t.Column(name).Label = true
	}
	return t
}

func vectorTensor(vector []float64, identity ...any) *table.Tensor {
	narrow := make([]float32, len(vector))
	for i, v := range vector {
		narrow[i] = float32(v)
	}
	return &table.Tensor{Key: store.KeyOf(identity).String(), Shape: []int{len(narrow)}, Data: table.Float32Bytes(narrow)}
}

func widened(vector []float32) []float64 {
	wide := make([]float64, len(vector))
	for i, v := range vector {
		wide[i] = float64(v)
	}
	return wide
}
