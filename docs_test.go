package lmx_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

var (
	link        = regexp.MustCompile(`\[([^\]]*)\]\(([^)#\s]*)#?([^)\s]*)\)`)
	code        = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func anchorsOf(page []byte) (anchors []string) {
	for _, match := range heading.FindAllSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(string(match[1])), ""), " ", "-"))
	}
	return anchors
}

func TestLinksLeadWhereTheySay(t *testing.T) {
	pages, err := doublestar.FilepathGlob("{docs/**/*,*}.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found %d pages: %v", len(pages), err)
	}
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(string(text), "code"), -1) {
			name, path, anchor := match[1], page, match[3]
			if match[2] != "" {
				path = filepath.Join(filepath.Dir(page), match[2])
			}
			if strings.Contains(match[2], "://") {
				continue
			}
			target, _ := os.ReadFile(path) // a folder has no anchors
			if _, err := os.Stat(path); err != nil || anchor != "" && !slices.Contains(anchorsOf(target), anchor) {
				t.Errorf("%s: %s leads nowhere", page, match[0])
			}
			if strings.HasSuffix(name, ".hcl") && filepath.Base(name) != filepath.Base(path) {
				t.Errorf("%s: %s does not open the spec that it names", page, match[0])
			}
		}
	}
}
