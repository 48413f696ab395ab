package passes

import (
	"strings"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
	"lmx/runtime"
)

// unlabelled is the share of the tokens that have no label.
const unlabelled = "other"

var labelBlock = &step.Schema{
	Type:  "label",
	Named: true,
	Doc: "Sums a capture of `attention_weights` over parts of the prompt. A token that overlaps the spans of several labels counts in the first, " +
		"and one with no label in `" + unlabelled + "`.",
	Attributes: []step.Attribute{
		{Name: "spans", Type: lang.ListOf(lang.String), PerRow: true, Required: true, Doc: "Every occurrence of each text has the label, and one that never occurs is an error. The list may be empty."},
		{Name: "within", Type: lang.String, PerRow: true, Doc: "Looks only inside the last occurrence of this text."},
	},
	Yields: []step.Yield{{Doc: "The capture's field is then an object:", Fields: []table.Field{
		tabular.Field("shares", table.Record, "A number for each label and for `"+unlabelled+"`: the mean over the tokens, layers and heads. They sum to 1, or are null if no token was captured."),
		tabular.Field("weights", table.Activations, "The sums themselves, as [tokens, layers, heads, labels], with `"+unlabelled+"` last."),
	}}},
}

// labels are those of one capture, or nil.
type labels []label

type label struct {
	place
	spans, within step.Setting
}

func readLabels(capture *step.Args, over *table.Table) (all labels) {
	for _, b := range capture.Nested("label") {
		if b.CheckName(); b.Name == unlabelled {
			b.Errorf("", "Reserved name", "%q is the share of the tokens that have no label.", unlabelled)
		}
		if capture.Known("site") && capture.String("site") != string(runtime.AttentionWeights) {
			b.Errorf("", "Invalid label", "Only attention can be summed over labels: give the capture site = %q.", runtime.AttentionWeights)
		}
		if capture.Has("attended") || capture.Has("attended_span") {
			b.Errorf("", "Invalid label", "Labels divide all the attended tokens, so the capture cannot also choose some.")
		}
		all = append(all, label{place{Args: b, over: over}, b.Setting("spans", over), b.Setting("within", over)})
	}
	return all
}

// checkSpans looks for each row's spans in its text, which needs no tokenizer.
func (all labels) checkSpans(texts step.Setting) {
	for _, l := range all {
		l.checkRows(func(row int) *AttributeError {
			text, hasText := texts.At(row).(string)
			if !hasText || !l.within.Known(row) {
				return nil
			}
			region := "the prompt"
			if within, _ := l.within.At(row).(string); !strings.Contains(text, within) {
				return AttributeErrorf("within", "The text %.80q is not in the prompt.", within)
			} else if within != "" {
				text, region = within, `the text of "within"`
			}
			for _, span := range step.Items[string](l.spans.At(row)) {
				if span == "" || !strings.Contains(text, span) {
					return AttributeErrorf("spans", "The span %.80q is not in %s.", span, region)
				}
			}
			return nil
		})
	}
}

func (all labels) locate(row int, in runtime.Input) (lists [][]runtime.Position, _ error) {
	for _, l := range all {
		var list []runtime.Position
		within, _ := l.within.At(row).(string)
		for _, text := range step.Items[string](l.spans.At(row)) {
			spans, err := in.Spans(text, within)
			if err != nil {
				return nil, l.Fail("spans", "", err)
			}
			list = append(list, spans...)
		}
		lists = append(lists, list)
	}
	return lists, nil
}

func (all labels) names() (names []string) {
	for _, l := range all {
		names = append(names, l.Name)
	}
	return append(names, unlabelled)
}

func (all labels) fieldType() table.Type {
	var shares []table.Field
	for _, name := range all.names() {
		shares = append(shares, tabular.Field(name, table.Float, ""))
	}
	return table.RecordOf(table.Field{Name: "shares", Type: table.RecordOf(shares...)}, tabular.Field("weights", table.Activations, ""))
}

func (all labels) value(captured *table.Tensor) any {
	if all == nil {
		return captured
	}
	captured.ColumnAxis = "label"
	names, values := all.names(), captured.Values()
	sums := make([]float64, len(names))
	for i, value := range values {
		sums[i%len(names)] += float64(value)
	}
	shares := map[string]any{}
	for i, name := range names {
		shares[name] = table.Number(sums[i] / float64(len(values)/len(names)))
	}
	return map[string]any{"shares": shares, "weights": captured}
}
