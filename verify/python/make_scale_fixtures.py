"""Write transformers' attention shares and candidate sets for the tiny Llama, and scikit-learn's macro averages.

python verify/python/make_scale_fixtures.py verify/testdata/models/llama dsl/testdata/scale.json
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

import torch
from check_candidates import candidate_sets, start_tokens
from check_narrativity import attention_shares, occurrences
from sklearn.metrics import precision_recall_fscore_support
from transformers import AutoModelForCausalLM, AutoTokenizer

PASSAGE = "Zoë met Bo in Oslo. Later, Bo left Oslo for Lima."
PROMPT = f"Bo says: {PASSAGE} Is Zoë in Lima?"
CORPUS = "The tide came in at night.\n\nBy morning the boats were afloat."
WINDOW, OVERLAP, TOP_K, TOP_P = 9, 3, 12, 0.6


def windowed_sets(model: Any, tokenizer: Any, renormalize: bool) -> list[list[int]]:
    ids, sets = tokenizer(CORPUS, add_special_tokens=False).input_ids, []
    for first in range(0, len(ids) - OVERLAP, WINDOW):
        window = ids[first : first + OVERLAP + WINDOW]
        sets += candidate_sets(
            model, start_tokens(tokenizer) + window, len(window) - OVERLAP, TOP_K, TOP_P, renormalize
        )
    return sets


def macro_cases() -> list[dict[str, Any]]:
    draw = random.Random(0).random
    cases = []
    for true_rate, said_rate in [(0.5, 0.5), (0.2, 0.7), (0.5, 1), (1, 0.5), (1, 1), (0, 1)]:
        truth, said = [draw() < true_rate for _ in range(15)], [draw() < said_rate for _ in range(15)]
        want = precision_recall_fscore_support(truth, said, average="macro", zero_division=0)[:3]
        cases.append({"truth": truth, "said": said, "want": list(want)})
    return cases


def main() -> None:
    folder, output = sys.argv[1:]
    tokenizer: Any = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    labels = {
        "person": occurrences(PROMPT, ["Zoë", "Bo"], PASSAGE),
        "place": occurrences(PROMPT, ["Oslo", "Lima"], PROMPT),
        "later": occurrences(PROMPT, ["Later, Bo left"], PROMPT),
        "none": [],
    }
    fixture = {
        "shares": attention_shares(model, tokenizer(PROMPT, return_offsets_mapping=True), labels)[0],
        "sets": {"true": windowed_sets(model, tokenizer, True), "false": windowed_sets(model, tokenizer, False)},
        "macro": macro_cases(),
    }
    Path(output).write_text(json.dumps(fixture, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
