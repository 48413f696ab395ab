package sae

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"lmx/runtime"
)

// lensHooks are TransformerLens's names for sites, after "blocks.N.".
var lensHooks = map[string]runtime.Site{
	"hook_resid_pre": runtime.BlockInput, "hook_resid_mid": runtime.ResidualMid, "hook_resid_post": runtime.Residual,
	"hook_attn_out": runtime.AttentionOut, "hook_mlp_out": runtime.MLPOut, "attn.hook_z": runtime.Head,
	"ln2.hook_normalized": runtime.MLPInputNormalized, "mlp.hook_in": runtime.MLPInput, "mlp.hook_post": runtime.MLPHidden,
}

// ownHook starts the name of a site that TransformerLens has none for.
const ownHook = "lmx."

var (
	lensHook   = regexp.MustCompile(`^blocks\.(\d{1,6})\.(.+)$`)
	moduleName = regexp.MustCompile(`(?:^|\.)(?:layers|h)\.(\d{1,6})(?:\.(mlp|self_attn|attn|attention))?$`)
)

// hookName is a place's name in SAELens's files.
func hookName(p Place) string {
	name := ownHook + string(p.Site)
	for hook, site := range lensHooks {
		if site == p.Site {
			name = hook
		}
	}
	return fmt.Sprintf("blocks.%d.%s", p.Layer, name)
}

// placeOfHook reads TransformerLens's name for a place, or that of a module of transformers, which stands for its output.
func (r *reader) placeOfHook(name string) (Place, error) {
	if name == "hook_embed" {
		return Place{Site: runtime.Embedding}, r.requireNoPositions()
	}
	match := lensHook.FindStringSubmatch(name)
	if match == nil {
		_, output, err := r.placesOfModule(name)
		return output, err
	}
	layer, _ := strconv.Atoi(match[1])
	site, known := lensHooks[match[2]]
	if own, isOwn := strings.CutPrefix(match[2], ownHook); isOwn {
		site, known = runtime.Site(own), true
	}
	if !known {
		return Place{}, unknownPlace(name)
	}
	return Place{Site: site, Layer: layer}, nil
}

func unknownPlace(name string) error {
	return fmt.Errorf("lmx knows no site by the name %q; say where the autoencoder belongs with \"site\" and \"layer\"", name)
}

func (r *reader) requireNoPositions() error {
	if r.Weights.Tensors["positions"] != nil {
		return errors.New("it reads the tokens' embeddings before their positions are added, and lmx has no site there")
	}
	return nil
}

// placesOfModule returns where a module of transformers reads and writes.
func (r *reader) placesOfModule(name string) (input, output Place, _ error) {
	match := moduleName.FindStringSubmatch(name)
	if match == nil {
		return input, output, unknownPlace(name)
	}
	input.Layer, _ = strconv.Atoi(match[1])
	switch output.Layer = input.Layer; match[2] {
	case "":
		input.Site, output.Site = runtime.BlockInput, runtime.Residual
		return input, output, nil
	case "mlp":
		input.Site, output.Site = runtime.MLPInput, runtime.MLPOut
	default:
		input.Site, output.Site = runtime.AttentionInput, runtime.AttentionOut
	}
	if !r.Weights.AddsOutputsAsTheyAre() {
		return input, output, fmt.Errorf("it reads %s before this model normalises or scales that, and lmx has no site there", name)
	}
	return input, output, nil
}

// Locate gives a place its axes in a model.
func Locate(model *runtime.Checkpoint, p Place) (_ Place, err error) {
	capture := runtime.Capture{Site: p.Site, Position: runtime.All}
	if p.Site.Layered() {
		capture.Layers = []int{p.Layer}
	}
	if p.Axes, err = model.CaptureAxes(capture); err == nil && p.Site.Layered() {
		p.Layer, p.Axes = p.Axes[0].Coordinate(0), p.Axes[1:]
	}
	if err == nil && !p.Axes.Known() {
		err = fmt.Errorf("the site %q has no fixed width", p.Site)
	}
	return p, err
}

var variantOfName = regexp.MustCompile(`-(small|pt|hf)$|^meta-`)

// SameName reports whether two names stand for one model. Libraries differ in its owner, in letter case and in a few affixes.
func SameName(a, b string) bool {
	short := func(name string) string {
		name, _, _ = strings.Cut(strings.ToLower(filepath.Base(name)), "@")
		return variantOfName.ReplaceAllString(strings.ReplaceAll(name, "-v3", "-3"), "")
	}
	return short(a) == short(b)
}
