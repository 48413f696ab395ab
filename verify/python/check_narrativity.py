"""Check the attention shares and margins of a run of experiments/narrativity.hcl against transformers' eager attention.

    lmx apply experiments/narrativity.hcl --out results
    python verify/python/check_narrativity.py results --questions 16

It exits 1 unless every share is within 1e-4, and every margin within 0.01.
Run it from the folder that lmx was run from.
"""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import torch
from published_tokenizer import load_tokenizer
from transformers import AutoModelForCausalLM

ELEMENTS = ["time", "place", "entity", "content"]


def occurrences(prompt: str, texts: list[str], within: str) -> list[tuple[int, int]]:
    at = prompt.rindex(within)
    return [(at + m.start(), at + m.end()) for text in texts for m in re.finditer(re.escape(text), within)]


@torch.inference_mode()
def attention_shares(
    model: Any, encoding: Any, labels: dict[str, list[tuple[int, int]]]
) -> tuple[dict[str, float], Any]:
    """Returns the last layer's shares at the last token, as the mean over heads, and that token's logits."""
    output = model(torch.tensor([encoding.input_ids]), output_attentions=True, logits_to_keep=1)
    shares = dict.fromkeys([*labels, "other"], 0.0)
    weights = output.attentions[-1][0, :, -1].double().mean(0).tolist()
    for weight, (start, end) in zip(weights, encoding.offset_mapping, strict=True):
        names = (name for name, spans in labels.items() if any(start < b and end > a for a, b in spans))
        shares[next(names, "other")] += weight
    return shares, output.logits[0, -1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="the folder that lmx apply wrote")
    parser.add_argument("--questions", type=int, default=16, help="how many to check, in order of id")
    args = parser.parse_args()

    manifest = json.loads((args.results / "manifest.json").read_text(encoding="utf-8"))
    name, _, revision = manifest["variables"]["model"].partition("@")
    tokenizer = load_tokenizer(name, revision)
    model = AutoModelForCausalLM.from_pretrained(
        name, revision=revision or "main", dtype=torch.float32, attn_implementation="eager"
    )
    rows = pq.read_table(args.results / "tables/score.recall.parquet").to_pylist()
    rows = sorted(rows, key=lambda row: row["row_id"])[: args.questions]
    worst_share, worst_sum, worst_margin = 0.0, 0.0, 0.0
    for row in rows:
        row |= {"passage": row["passages"][row["narrativity"]], "noise": row["after"][row["interference"]]}
        text = "\n\n".join(filter(None, [row["passage"], row["noise"]]))
        prompt = manifest["variables"]["template"] % (text, row["question"]["statement"])
        if chat := tokenizer.chat_template is not None:
            messages = [{"role": "user", "content": prompt}, {"role": "assistant", "content": "Answer:"}]
            prompt = tokenizer.apply_chat_template(messages, continue_final_message=True, tokenize=False)
        else:
            prompt += "\nAnswer:"
        labels = {e: occurrences(prompt, [event[e] for event in row["events"]], row["passage"]) for e in ELEMENTS}
        labels["interference"] = occurrences(prompt, [row["noise"]], prompt) if row["noise"] else []
        encoding = tokenizer(prompt, add_special_tokens=not chat, return_offsets_mapping=True)
        shares, logits = attention_shares(model, encoding, labels)
        true, false = row["recall"]
        ours = true["attention"]["shares"]
        worst_share = max(worst_share, *(abs(ours[label] - share) for label, share in shares.items()))
        worst_sum = max(worst_sum, abs(sum(ours.values()) - 1))
        first_true, first_false = (
            tokenizer(f"{prompt} {answer}", add_special_tokens=not chat).input_ids[len(encoding.input_ids)]
            for answer in ("True", "False")
        )
        margin = float(logits[first_true] - logits[first_false])
        worst_margin = max(worst_margin, abs(margin - true["log_probs"][0] + false["log_probs"][0]))

    print(f"{len(rows)} questions. Largest differences: {worst_share:.2g} in a share, {worst_margin:.2g} in a margin.")
    print(f"The shares sum to 1 within {worst_sum:.2g}.")
    sys.exit(0 if rows and worst_share <= 1e-4 and worst_sum <= 1e-4 and worst_margin <= 0.01 else 1)


if __name__ == "__main__":
    main()
