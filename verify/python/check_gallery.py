"""Check the gallery's specs against PyTorch, transformers and SAELens.

    python verify/python/check_gallery.py ioi dola --var limit=8
    python verify/python/check_gallery.py --fixture

This runs each spec, works its outputs out again, and prints the greatest difference. It exits 1 if a text differs, or
a number by more than 0.001, or by that share of a number above 1. With --fixture it runs them on the tiny models,
and writes what the references gave to dsl/testdata/gallery.json for the Go tests. Run it from the repository's root.
"""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any

from gallery_benchmarks import lambada, perplexity
from gallery_circuits import induction, ioi, laser
from gallery_decoding import context_decoding, dola
from gallery_fitting import ccs, das, sae, tuned_lens
from gallery_run import Run

TOLERANCE = 1e-3
SPECS = (ioi, sae, ccs, dola, tuned_lens, das, context_decoding, induction, laser, lambada, perplexity)
REFERENCES = {f.__name__: f for f in SPECS}
FIXTURE = Path("dsl/testdata/gallery.json")
GPT2, LLAMA = "verify/testdata/models/gpt2", "verify/testdata/models/llama"
TINY = {
    "ioi": {"model": GPT2, "dataset": "dsl/testdata/ioi.jsonl"},
    "sae": {"model": GPT2, "limit": "1", "held_out": "1", "layer": "0", "latents": "16", "k": "4", "steps": "3"},
    "ccs": {"model": LLAMA, "limit": "8", "steps": "10", "template": "%s, %s?"},
    "dola": {"model": LLAMA, "limit": "2", "layers": "[0, 1]", "max_tokens": "6"},
    "tuned_lens": {"model": GPT2, "limit": "6", "layers": "[0]", "max_tokens": "10", "steps": "6"},
    "das": {"model": LLAMA, "limit": "6", "layer": "0", "rank": "2", "template": "%s is in"},
    "context_decoding": {"model": LLAMA, "limit": "2", "alphas": "[0, 4]"},
    "induction": {"model": GPT2, "limit": "2", "length": "6", "heads": "2"},
    "laser": {"model": GPT2, "limit": "2", "layer": "0", "shares": "[0.25, 1]", "template": "%s is in"},
    "lambada": {"model": GPT2, "limit": "3"},
    "perplexity": {
        "model": GPT2,
        "dataset": "dsl/testdata/lines.txt",
        "window": "16",
        "stride": "12",
        "line_separator": "\n\n",
    },
}


def difference(want: Any, got: Any) -> float:
    if isinstance(want, dict):
        return max(difference(value, got[name]) for name, value in want.items())
    if isinstance(want, list):
        return max(difference(a, b) for a, b in zip(want, got, strict=True))
    if isinstance(want, str):
        if want != got:
            print(f"{got!r} should be {want!r}")
        return 0 if want == got else math.inf
    return abs(want - got) / max(1, abs(want)) if math.isfinite(want) else math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", default=list(REFERENCES))
    parser.add_argument("--var", action="append", default=[])
    parser.add_argument("--lmx", default="bin/lmx")
    parser.add_argument("--fixture", action="store_true")
    args = parser.parse_args()
    cases, worst = json.loads(FIXTURE.read_text()), 0.0
    for name in args.specs:
        run = Run(args.lmx, name, dict(TINY[name]) if args.fixture else dict(v.split("=", 1) for v in args.var))
        want = REFERENCES[name](run)
        got = run.apply()
        for output in want:
            worst = max(worst, gap := difference(want[output], got[output]))
            print(f"{name}: {output} differs by at most {gap:.1e}")
        cases[name] = {"variables": run.variables, "replaced": run.replaced, "added": run.added, "outputs": want}
    if args.fixture:
        FIXTURE.write_text(json.dumps(cases, separators=(",", ":")) + "\n")
    sys.exit(worst > TOLERANCE)


if __name__ == "__main__":
    main()
