"""Time a long prompt with attention capture beside transformers without it, and time and size a pass over a corpus.

    python time_scale.py --lmx bin/lmx --model HuggingFaceTB/SmolLM2-135M-Instruct

lmx's times are those of one step from an empty cache, so they include hashing and loading the weights.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from published_tokenizer import load_tokenizer
from transformers import AutoModelForCausalLM

ESSAYS = Path(__file__).parents[2] / "experiments/data/essays.txt"

PROMPT_SPEC = """
dataset "d" { source = "prompt.jsonl" }
score "timed" {
  over   = dataset.d
  model  = model.lm
  prompt = row.text
  capture "attention" {
    site  = "attention_weights"
    token = "last_prompt"
    label "the" { spans = ["the"] }
  }
}"""

CORPUS_SPEC = """
corpus "c" { source = "corpus.txt" }
candidates "timed" {
  corpus = corpus.c
  model  = model.lm
  limit  = %d
}"""


def run_step(args: argparse.Namespace, folder: Path, spec: str) -> tuple[float, float]:
    """Returns the seconds of the step named timed, and the process's peak memory in MiB."""
    (folder / "spec.hcl").write_text(f'model "lm" {{ source = {json.dumps(args.model)} }}\n{spec}', encoding="utf-8")
    out, peak = Path(tempfile.mkdtemp(dir=folder)), folder / "peak"
    command = [args.lmx, "apply", folder / "spec.hcl", "--out", out, "--cache", out / "cache", "--device", "cpu"]
    # A child of this process would report its parent's peak, if that were higher. GNU time's does not.
    timed = ["time", "-f", "%M", "-o", peak, *command, "--threads", str(args.threads)]
    if (result := subprocess.run(timed, capture_output=True, text=True, check=False)).returncode:
        sys.exit(result.stderr)
    steps = json.loads((out / "manifest.json").read_text(encoding="utf-8"))["steps"]
    return next(step["seconds"] for step in steps if step["step"].endswith(".timed")), int(peak.read_text()) / 1024


def time_prompt(args: argparse.Namespace, folder: Path, text: str, weight_mib: float) -> None:
    tokenizer = load_tokenizer(args.model)
    text = text[: tokenizer(text, return_offsets_mapping=True).offset_mapping[args.tokens - 1][1]]
    (folder / "prompt.jsonl").write_text(json.dumps({"text": text}), encoding="utf-8")
    ours, peak = run_step(args, folder, PROMPT_SPEC)
    model: Any = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32, attn_implementation="sdpa")
    ids = torch.tensor([tokenizer(text).input_ids])
    with torch.inference_mode():
        model(ids[:, :64], logits_to_keep=1)
        start = time.perf_counter()
        model(ids, logits_to_keep=1, use_cache=False)
    theirs = time.perf_counter() - start
    print(f"{ids.shape[1]} tokens: lmx {ours:.1f} s, transformers {theirs:.1f} s, {theirs / ours:.2f}x")
    print(f"peak memory {peak:.0f} MiB, which is {peak - weight_mib:.0f} MiB beyond the weights", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lmx", default="lmx")
    parser.add_argument("--model", required=True)
    parser.add_argument("--tokens", type=int, default=8000, help="in the long prompt")
    parser.add_argument("--contexts", type=int, default=8192, help="in the smaller corpus")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()
    torch.set_num_threads(args.threads)

    # Sentences in a random order, so that no window repeats and is found in the cache.
    sentences = ESSAYS.read_text(encoding="utf-8").replace("\n\n", " ").split(". ")
    lines = [f"{sentence}." for sentence in random.Random(0).choices(sentences, k=max(args.contexts, args.tokens))]
    command = [args.lmx, "bench", "--json", "--rounds", "2", "--model", args.model, "--device", "cpu"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "corpus.txt").write_text("\n".join(lines), encoding="utf-8")
        _, small_peak = run_step(args, folder, CORPUS_SPEC % args.contexts)
        bench = json.loads(subprocess.check_output([*command, "--threads", str(args.threads)]))
        seconds, peak = run_step(args, folder, CORPUS_SPEC % (10 * args.contexts))
        rate, prefill = 10 * args.contexts / seconds, bench["prefill_tokens_per_s"]
        print(f"candidate sets: {rate:.0f} contexts/s, {rate / prefill:.0%} of prefill's {prefill:.0f} tokens/s")
        print(f"peak memory {small_peak:.0f} MiB, and {peak:.0f} MiB for ten times the corpus", flush=True)
        time_prompt(args, folder, " ".join(lines[: args.tokens // 4]), bench["weight_bytes"] / 2**20)


if __name__ == "__main__":
    main()
