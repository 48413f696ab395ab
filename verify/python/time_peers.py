"""Time lmx and transformers in turns, on the same model, threads and workloads, and print the ratios.

    python time_peers.py --lmx bin/lmx --model HuggingFaceTB/SmolLM2-135M-Instruct

The workloads are those of `lmx bench`. Each figure is the best of the rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

PREFILL_TOKENS, DECODE_TOKENS, STREAMS, STREAM_TOKENS = 512, 64, 32, 32
LONG_PREFILL_TOKENS, PROMPT_TOKENS, ANSWERS, ANSWER_TOKENS = 2048, 150, 11, 8


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def best_of_bursts(work: Callable[[], object], bursts: int = 5, each: int = 10) -> float:
    return min(seconds(lambda: [work() is None for _ in range(each)]) for _ in range(bursts)) / each


def gpu_bandwidth(device: torch.device) -> float:
    """The bytes read and written each second by a copy far larger than the card's cache."""
    source = torch.ones(1 << 28, device=device)
    target = torch.empty_like(source)
    return 2 * source.nbytes / best_of_bursts(lambda: target.copy_(source))


@torch.inference_mode()
def time_transformers(model: Any) -> dict[str, float]:
    """transformers shares nothing between questions, so one question stands for any number."""

    def tokens(rows: int, count: int) -> torch.Tensor:
        return torch.randint(model.config.vocab_size, (rows, count), device=model.device)

    def generate(ids: torch.Tensor, count: int, **settings: Any) -> Any:
        return model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, **settings)

    def prefill(count: int) -> float:
        return count / seconds(lambda: model(tokens(1, count), logits_to_keep=1))

    prompt = tokens(1, PROMPT_TOKENS)
    sampling = {"do_sample": True, "temperature": 1.0, "top_k": 0}
    generate(prompt, 2)
    gpu_only = {}
    if model.device.type == "cuda":
        gpu_only = {"long_prefill": prefill(LONG_PREFILL_TOKENS), "bandwidth": gpu_bandwidth(model.device)}
    return gpu_only | {
        "prefill": prefill(PREFILL_TOKENS),
        "decode": DECODE_TOKENS / seconds(lambda: generate(tokens(1, 1), DECODE_TOKENS)),
        "batch": STREAMS * STREAM_TOKENS / seconds(lambda: generate(tokens(STREAMS, 1), STREAM_TOKENS)),
        "singly": 1 / seconds(lambda: [generate(prompt, ANSWER_TOKENS, **sampling) for _ in range(ANSWERS)]),
        "batched": 1 / seconds(lambda: generate(prompt, ANSWER_TOKENS, num_return_sequences=ANSWERS, **sampling)),
    }


def time_lmx(args: argparse.Namespace) -> dict[str, Any]:
    command = [args.lmx, "bench", "--json", "--rounds", "1", "--model", args.model, "--device", args.device]
    output = subprocess.run([*command, "--threads", str(args.threads)], check=True, stdout=subprocess.PIPE).stdout
    result: dict[str, Any] = json.loads(output)
    return result | {"questions_per_s": 1 / result["sampling_s_per_question"]}


def print_table(ours: list[dict[str, Any]], theirs: list[dict[str, float]], dtype: str, unread_bytes: int) -> None:
    def best(rounds: list[dict[str, Any]], key: str) -> float:
        return max(float(result.get(key, 0)) for result in rounds)

    print(f"{ours[0]['device']}; transformers {transformers.__version__}, torch {torch.__version__}, {dtype}")
    print(f"{'':44}{'lmx':>10}{'transformers':>14}{'ratio':>8}")
    for name, our_key, their_key in [
        ("prefill, tokens/s", "prefill_tokens_per_s", "prefill"),
        (f"prefill of {LONG_PREFILL_TOKENS}, tokens/s", "long_prefill_tokens_per_s", "long_prefill"),
        ("decode, one stream, tokens/s", "decode_tokens_per_s", "decode"),
        (f"decode, {STREAMS} streams, tokens/s", "batch_decode_tokens_per_s", "batch"),
        ("sampling, questions/s (one answer at a time)", "questions_per_s", "singly"),
        ("sampling, questions/s (batched)", "questions_per_s", "batched"),
    ]:
        mine, peer = best(ours, our_key), best(theirs, their_key)
        if peer:
            print(f"{name:44}{mine:10.4g}{peer:14.4g}{mine / peer:7.2f}x")
    print(f"capturing every layer at two positions: {statistics.median(r['capture_overhead'] for r in ours):+.1%}")
    print(f"steering every layer: {statistics.median(r['steering_overhead'] for r in ours):+.1%}")
    if flops := best(ours, "limit_flops_per_s"):
        print(f"arithmetic limit: {flops / 1e9:.0f} GFLOP/s")
    if bandwidth := best(ours, "limit_bytes_per_s") or best(theirs, "bandwidth"):
        share = best(ours, "decode_tokens_per_s") * (ours[0]["weight_bytes"] - unread_bytes) / bandwidth
        print(f"memory bandwidth: {bandwidth / 1e9:.1f} GB/s; one stream reads weights at {share:.0%} of it")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lmx", default="lmx")
    parser.add_argument("--model", required=True)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N; with sim, transformers runs on the CPU")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32", help="for transformers")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=getattr(torch, args.dtype))
    model = model.to("cpu" if args.device == "sim" else args.device).eval()
    # With no end token, every answer runs to its full length, as lmx's do.
    model.generation_config = transformers.GenerationConfig(pad_token_id=0, eos_token_id=model.config.vocab_size)
    ours, theirs = [], []
    for _ in range(args.rounds):
        ours.append(time_lmx(args))
        theirs.append(time_transformers(model))
    # A step reads one row of an input embedding that is not the output's too.
    embedding = model.get_input_embeddings().weight
    share = 0 if model.config.tie_word_embeddings else embedding.numel() / model.num_parameters()
    print_table(ours, theirs, args.dtype, int(share * ours[0]["weight_bytes"]))


if __name__ == "__main__":
    main()
