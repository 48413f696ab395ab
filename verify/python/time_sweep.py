"""Time the familiarity paper's layer × strength sweep in lmx and in nnsight, in turns, and check that they agree.

    python time_sweep.py --lmx bin/lmx --model HuggingFaceTB/SmolLM2-135M-Instruct

`lmx bench --sweep` gives the prompts, directions and strengths. nnsight runs batches of edited prompts, with no
gradients, no KV cache, and logits for the last token only. Each time is the best of the rounds.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from typing import Any

import nnsight
import torch
import transformers

# For log-probabilities when both compute in f32, and when either does not.
FULL_TOLERANCE, HALF_TOLERANCE = 1e-3, 0.5


def blocks_of(model: Any) -> Any:
    for path in ["model.layers", "transformer.h", "gpt_neox.layers"]:
        base, blocks = path.split(".")
        if hasattr(model, base):
            return getattr(getattr(model, base), blocks)
    sys.exit("this model's blocks were not found")


def trace(model: Any, inputs: dict[str, torch.Tensor], block: Any, tokens: torch.Tensor, shifts: torch.Tensor) -> Any:
    """The last token's logits, with each row's shift added to a block's output at that row's token."""
    with model.trace(**inputs, logits_to_keep=1, use_cache=False):
        output = block.output
        states = output[0] if isinstance(output, tuple) else output
        states[torch.arange(len(tokens)), tokens] += shifts.to(states)
        logits = model.output.logits[:, -1].save()
    return logits


@torch.no_grad()
def sweep_in_nnsight(model: Any, sweep: dict[str, Any], batch: int) -> torch.Tensor:
    """Log-probabilities [prompts, layers, strengths, answers]."""
    tokenizer, prompts, strengths = model.tokenizer, sweep["prompts"], sweep["strengths"]
    encoded = tokenizer([p["text"] for p in prompts], padding=True, padding_side="left", return_tensors="pt")
    ends = [p["text"].rindex(p["subject"]) + len(p["subject"]) for p in prompts]
    tokens = torch.tensor([encoded.char_to_token(i, end - 1) for i, end in enumerate(ends)])
    text = prompts[0]["text"]
    answers = [tokenizer(text + answer).input_ids[len(tokenizer(text).input_ids)] for answer in sweep["answers"]]
    inputs = {name: encoded[name] for name in ["input_ids", "attention_mask"]}
    inputs["position_ids"] = (inputs["attention_mask"].cumsum(-1) - 1).clamp(min=0)

    blocks, directions = blocks_of(model), torch.tensor(sweep["directions"])
    log_probs = torch.empty(len(prompts), len(directions), len(strengths), len(answers))
    pairs = torch.tensor(list(itertools.product(range(len(prompts)), range(len(strengths)))))
    for layer, part in itertools.product(range(len(directions)), pairs.split(batch)):
        prompt, strength = part.T
        rows = {name: tensor[prompt].to(model.device) for name, tensor in inputs.items()}
        shifts = torch.tensor(strengths)[strength, None] * directions[layer]
        logits = trace(model, rows, blocks[layer], tokens[prompt], shifts)
        log_probs[prompt, layer, strength] = logits.float().log_softmax(-1)[:, answers].cpu()
    return log_probs


def time_lmx(args: argparse.Namespace) -> dict[str, Any]:
    command = [args.lmx, "bench", "--json", "--rounds", "1", "--model", args.model, "--device", args.device]
    command += ["--threads", str(args.threads), "--sweep", str(args.prompts)]
    result: dict[str, Any] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return result


def print_results(ours: list[dict[str, Any]], their_seconds: float, error: float, dtype: str) -> None:
    sweep, our_seconds = ours[0]["sweep"], min(result["sweep"]["seconds"] for result in ours)
    versions = f"nnsight {nnsight.__version__}, transformers {transformers.__version__}, torch {torch.__version__}"
    print(f"{ours[0]['device']}; {versions}, {dtype}")
    print(f"{len(sweep['prompts'])} prompts × {len(sweep['directions'])} layers × {len(sweep['strengths'])} strengths")
    print(f"lmx {our_seconds:.3g} s, nnsight {their_seconds:.3g} s: {their_seconds / our_seconds:.2f}x")
    print(f"log-probabilities differ by at most {error:.2g}")
    overhead = statistics.median(result["steering_overhead"] for result in ours)
    print(f"steering every layer at every token adds {overhead:+.1%} to lmx's sampling stage")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lmx", default="lmx")
    parser.add_argument("--model", required=True)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32", help="for nnsight")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--prompts", type=int, default=3)
    parser.add_argument("--batch", type=int, default=64, help="the most rows in one of nnsight's traces")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    model = nnsight.TransformersModel(
        args.model, task="text-generation", dtype=getattr(torch, args.dtype), device=args.device, dispatch=True
    )
    ours, theirs = [], []
    for _ in range(args.rounds):
        ours.append(time_lmx(args))
        sweep = ours[-1]["sweep"]
        # nnsight compiles a trace when it first meets it.
        sweep_in_nnsight(model, sweep | {"directions": sweep["directions"][:1], "strengths": [1.0]}, args.batch)
        start = time.perf_counter()
        log_probs = sweep_in_nnsight(model, sweep, args.batch)
        theirs.append(time.perf_counter() - start)

    error = float((log_probs.flatten() - torch.tensor(sweep["log_probs"])).abs().max())
    print_results(ours, min(theirs), error, args.dtype)
    tolerance = FULL_TOLERANCE if (args.device, args.dtype) == ("cpu", "float32") else HALF_TOLERANCE
    if not error <= tolerance:
        sys.exit(f"lmx and nnsight disagree by more than {tolerance}")


if __name__ == "__main__":
    main()
