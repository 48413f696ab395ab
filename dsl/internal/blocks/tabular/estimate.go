package tabular

import (
	"lmx/internal/metric"
	"lmx/internal/table"
)

var EstimateFields = []table.Field{
	Field("value", table.Float, "The statistic; null if it is undefined."),
	Field("low", table.Float, "The lower end of its interval; null if the rows are one cluster, or are measurements that do not vary."),
	Field("high", table.Float, "The upper end."),
	Field("rows", table.Int, "How many rows it rests on."),
	Field("missing", table.Int, "How many were left out because their score or label is null."),
	Field("positives", table.Int, "The rows labelled true, if there is a label."),
	Field("negatives", table.Int, "The rows labelled false."),
	Field("note", table.String, "Why the value or the interval is undefined, or that rows were left out; otherwise null."),
}

func EstimateRecord(e metric.Estimate) map[string]any {
	if e.Gap != "" {
		return map[string]any{"value": table.Number(e.Value)}
	}
	record := map[string]any{"value": table.Number(e.Value), "low": table.Number(e.Low), "high": table.Number(e.High)}
	if e.P != 0 {
		record[PValueField.Name] = e.P
	}
	return record
}

var PValueField = Field("p_value", table.Float, "Two-sided, for a difference of 0. It is below 0.05 where the 95% interval leaves 0 out, and null where there is no interval.")
