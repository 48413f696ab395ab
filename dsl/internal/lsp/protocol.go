package lsp

import (
	"strings"
	"unicode/utf16"

	"go.lsp.dev/uri"
)

// The few messages of the Language Server Protocol that lmx uses.

// params has the parameters of all the requests and notifications that are handled.
type params struct {
	TextDocument struct {
		URI  uri.URI `json:"uri"`
		Text string  `json:"text"`
	} `json:"textDocument"`
	ContentChanges []struct {
		Text string `json:"text"`
	} `json:"contentChanges"`
	Position position `json:"position"`
}

var capabilities = map[string]any{
	"textDocumentSync":           map[string]any{"openClose": true, "change": 1, "save": true}, // 1 sends the whole text
	"completionProvider":         map[string]any{"triggerCharacters": []string{".", `"`}},
	"hoverProvider":              true,
	"definitionProvider":         true,
	"documentFormattingProvider": true,
}

// A position counts lines, and UTF-16 code units within one, from 0.
type position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

type span struct {
	Start position `json:"start"`
	End   position `json:"end"`
}

type location struct {
	URI   uri.URI `json:"uri"`
	Range span    `json:"range"`
}

const (
	severityError       = 1
	severityInformation = 3
)

type diagnostic struct {
	Range    span   `json:"range"`
	Severity int    `json:"severity"`
	Source   string `json:"source"`
	Message  string `json:"message"`
}

type markup struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

type textEdit struct {
	Range   span   `json:"range"`
	NewText string `json:"newText"`
}

// The kinds of completion, which choose its icon.
const (
	kindFunction = 3
	kindField    = 5
	kindVariable = 6
	kindBlock    = 7
	kindProperty = 10
	kindChoice   = 20
)

type completion struct {
	Label         string    `json:"label"`
	Kind          int       `json:"kind"`
	Detail        string    `json:"detail,omitempty"`
	Documentation *markup   `json:"documentation,omitempty"`
	TextEdit      *textEdit `json:"textEdit,omitempty"`
}

// offsetOf takes a position past the end of its line or of the text for that end.
func offsetOf(text string, at position) int {
	start := 0
	for range max(at.Line, 0) {
		length := strings.IndexByte(text[start:], '\n')
		if length < 0 {
			return len(text)
		}
		start += length + 1
	}
	units := 0
	for i, char := range text[start:] {
		if units >= at.Character || char == '\n' {
			return start + i
		}
		units += utf16.RuneLen(char)
	}
	return len(text)
}

func positionOf(text string, offset int) position {
	before := text[:min(offset, len(text))]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return position{strings.Count(before, "\n"), len(utf16.Encode([]rune(line)))}
}

func spanOf(text string, start, end int) span {
	return span{positionOf(text, start), positionOf(text, end)}
}
