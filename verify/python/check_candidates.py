"""Check the candidate sets of a run of experiments/simplicial.hcl against transformers' top-k and top-p filters.

    lmx apply experiments/simplicial.hcl --var save=true --out results
    python verify/python/check_candidates.py results --windows 4

Rounding can move a token across either cut, so it exits 1 only if a set differs by more than two tokens, or if over
1 set in 100 differs at all. Run it from the folder that lmx was run from.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import torch
from published_tokenizer import load_tokenizer
from transformers import AutoModelForCausalLM, TopKLogitsWarper, TopPLogitsWarper


@torch.inference_mode()
def candidate_sets(model: Any, ids: list[int], count: int, k: int, p: float, renormalize: bool) -> list[list[int]]:
    """Returns the sets in the places of the last count tokens."""
    inputs: Any = torch.tensor([ids[:-1]])
    logits = model(inputs).logits[0, -count:].double()
    filters: list[Any] = [TopKLogitsWarper(k), TopPLogitsWarper(p)]
    for keep in filters if renormalize else reversed(filters):
        logits = keep(inputs, logits)
    return [row.isfinite().nonzero().flatten().tolist() for row in logits]


def start_tokens(tokenizer: Any) -> list[int]:
    encoding = tokenizer("a", return_special_tokens_mask=True)
    return list(encoding.input_ids[: encoding.special_tokens_mask.index(0)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="the folder that lmx apply wrote")
    parser.add_argument("--windows", type=int, default=4, help="how many to check, after the first")
    args = parser.parse_args()

    variables = json.loads((args.results / "manifest.json").read_text(encoding="utf-8"))["variables"]
    name, _, revision = variables["model"].partition("@")
    start = start_tokens(load_tokenizer(name, revision))
    model = AutoModelForCausalLM.from_pretrained(name, revision=revision or "main", dtype=torch.float32)
    path = args.results / "tables/candidates.next.parquet"
    rows = pq.read_table(path, filters=[("window", "<=", args.windows)]).to_pylist()
    differences = []
    for window in range(1, rows[-1]["window"] + 1):
        before = [row["token"] for row in rows if row["window"] == window - 1][-1]
        ours = [row for row in rows if row["window"] == window]
        ids = [*start, before, *(row["token"] for row in ours)]
        theirs = candidate_sets(model, ids, len(ours), variables["top_k"], variables["top_p"], variables["renormalize"])
        differences += [len(set(row["ids"]) ^ set(want)) for row, want in zip(ours, theirs, strict=True)]

    same = differences.count(0)
    print(f"{same} of {len(differences)} sets are the same. The most that one differs is {max(differences)} tokens.")
    sys.exit(0 if max(differences) <= 2 and same >= 0.99 * len(differences) else 1)


if __name__ == "__main__":
    main()
