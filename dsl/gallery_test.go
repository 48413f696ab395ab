package dsl_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
)

// galleryCase is what verify/python/check_gallery.py did to a spec, and what PyTorch and SAELens then gave.
type galleryCase struct {
	Variables, Replaced, Added map[string]string
	Outputs                    map[string]any
}

func (c galleryCase) apply(l *lab, name string) *run {
	root := filepath.ToSlash(must(filepath.Abs("..")))
	text := strings.ReplaceAll(string(must(os.ReadFile("../experiments/"+name+".hcl"))), `"data/`, `"`+root+"/experiments/data/")
	for old, with := range c.Replaced {
		text = strings.ReplaceAll(text, old, with)
	}
	for output, value := range c.Added {
		text += fmt.Sprintf("output %q { value = %s }\n", output, value)
	}
	var vars []string
	for variable, value := range c.Variables {
		if variable == "model" || variable == "dataset" {
			value = root + "/" + value
		}
		vars = append(vars, variable+"="+value)
	}
	return l.apply(l.spec(text), vars...)
}

// only keeps of a value the members that another has.
func only(v, like any) any {
	members, isObject := like.(map[string]any)
	if !isObject {
		return v
	}
	kept := map[string]any{}
	for name, member := range members {
		kept[name] = only(v.(map[string]any)[name], member)
	}
	return kept
}

func TestTheGalleryMatchesPyTorch(t *testing.T) {
	var cases map[string]galleryCase
	must(0, json.Unmarshal(must(os.ReadFile("testdata/gallery.json")), &cases))
	equal(t, "specs", len(cases), 11)
	for name, c := range cases {
		if lines := bytes.Count(must(os.ReadFile("../experiments/"+name+".hcl")), []byte("\n")); lines >= 120 {
			t.Errorf("%s.hcl has %d lines, and should have under 120", name, lines)
		}
		for _, device := range []string{"cpu", "sim"} {
			t.Run(name+"/"+device, func(t *testing.T) {
				t.Parallel()
				l := newLab(t)
				l.Device.Name, l.Device.DType = device, "f32"
				got := c.apply(l, name).outputs
				equal(t, "the outputs", only(got, c.Outputs), any(c.Outputs), cmpopts.EquateApprox(1e-5, 1e-4))
				if name == "tuned_lens" && number(got, "kl.tuned.0") >= number(got, "kl.logit.0") {
					t.Errorf("the tuned lens is no better than the logit lens: %v", got["kl"])
				}
			})
		}
	}
}
