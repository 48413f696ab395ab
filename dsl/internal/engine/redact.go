package engine

import (
	"lmx/internal/download"
	"lmx/internal/table"
)

// redact hides URLs' credentials in a text that will be saved with the results.
func (w *walk) redact(text string) string { return download.Redact(text, w.session.Secrets...) }

// redactValue returns a copy of a value with each of its strings redacted.
func (w *walk) redactValue(v any) any {
	switch v := v.(type) {
	case string:
		return w.redact(v)
	case []any:
		return table.Map(v, w.redactValue)
	case map[string]any:
		redacted := make(map[string]any, len(v))
		for key, item := range v {
			redacted[key] = w.redactValue(item)
		}
		return redacted
	}
	return v
}
