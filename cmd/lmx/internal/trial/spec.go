// Package trial is lmx run: it writes the spec that tries one prompt, and prints what that spec gives.
package trial

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"text/template"
	"unicode"

	"github.com/hashicorp/hcl/v2/hclwrite"
)

// Settings say what to do with a prompt.
type Settings struct {
	Model       string
	Chat        bool
	MaxTokens   int
	Stop        []string
	Temperature float64
	Seed        int

	Top  int
	Lens bool
	// Attention is a layer and a head, or nil.
	Attention []int
	// Page adds the report.
	Page bool

	Steer  string
	Scale  float64
	Layers []int
	// Which has the keys that choose among the file's directions.
	Which map[string]string
	Probe string
}

//go:embed spec.hcl.tmpl
var specSource string

var specTemplate = template.Must(template.New("spec").Funcs(template.FuncMap{"quote": quote, "literal": literal}).Parse(specSource))

// Spec returns the spec for a prompt.
func (s Settings) Spec(prompt string) (string, error) {
	const shownRivals = 5 // on the page and in the lens, unless Top is set
	var text strings.Builder
	err := specTemplate.Execute(&text, struct {
		Settings
		Prompt string
		Rivals int
	}{s, prompt, cmp.Or(s.Top, shownRivals)})
	return string(hclwrite.Format([]byte(text.String()))), err
}

var notText = regexp.MustCompile(`^(-?\d+(\.\d+)?|true|false)$`)

func literal(typed string) string {
	if notText.MatchString(typed) {
		return typed
	}
	return quote(typed)
}

var needsEscape = regexp.MustCompile(`[$%]+\{|[\\"\pC\p{Zl}\p{Zp}]`)

// quote makes an HCL string of any text. HCL's own writer would change it to Unicode's normal form C.
func quote(text string) string {
	return `"` + needsEscape.ReplaceAllStringFunc(text, func(match string) (escaped string) {
		if short, ok := map[string]string{"\n": `\n`, "\t": `\t`, `"`: `\"`, `\`: `\\`}[match]; ok {
			return short
		}
		for _, char := range match {
			if char > unicode.MaxLatin1 {
				escaped += fmt.Sprintf(`\U%08x`, char)
			} else {
				escaped += fmt.Sprintf(`\u%04x`, char)
			}
		}
		return escaped
	}) + `"`
}
