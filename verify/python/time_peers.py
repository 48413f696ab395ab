"""Time lmx and its peers in turns, on the same model, threads and workloads, and print the ratios.

    python time_peers.py --lmx bin/lmx --model HuggingFaceTB/SmolLM2-135M-Instruct

The workloads are those of `lmx bench`. On the CPU, transformers runs in f32 and bf16, and llama.cpp in f16 and bf16
with and without flash attention. A setting that takes over half as long again as its peer's best is not tried again on
that workload. Each figure is the best of the rounds and settings. With --compiled, the peer is transformers under
torch.compile, with a static cache and, on a GPU, CUDA graphs. With --narrow, lmx's narrow precisions are timed too,
each beside its own exact path and llama.cpp's nearest type.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

PREFILL_TOKENS, DECODE_TOKENS, STREAMS, STREAM_TOKENS = 512, 64, 32, 32
LONG_PREFILL_TOKENS, PROMPT_TOKENS, ANSWERS, ANSWER_TOKENS = 2048, 150, 11, 8
LONG_PROMPT_TOKENS = 8000

# Each row of the table: its title, and where lmx bench reports it.
ROWS = {
    "prefill": ("prefill, tokens/s", "prefill_tokens_per_s"),
    "long_prefill": (f"prefill of {LONG_PREFILL_TOKENS}, tokens/s", "long_prefill_tokens_per_s"),
    "long": (f"prefill of {LONG_PROMPT_TOKENS}, tokens/s", "long_prompt_tokens_per_s"),
    "decode": ("decode, one stream, tokens/s", "decode_tokens_per_s"),
    "batch": (f"decode, {STREAMS} streams, tokens/s", "batch_decode_tokens_per_s"),
    "singly": ("sampling, questions/s (one answer at a time)", "questions_per_s"),
    "batched": ("sampling, questions/s (batched)", "questions_per_s"),
}

# lmx's flags for each narrow precision, its rows, and the peer and the start of the setting that it is set beside.
NARROW = {
    "--activations int8": (("prefill", "decode", "batch"), "Q8_0", ""),
    "--weights int4": (("decode",), "Q4_K_M", ""),
    "--weights int4 --activations int8": (("prefill", "decode", "batch"), "Q4_K_M", ""),
    "--activations bf16": (("prefill",), "transformers", "bfloat16"),
}


@dataclass
class Trial:
    """One peer with one setting on one row."""

    peer: str
    setting: str
    row: str
    measure: Callable[[], float]
    best: float = 0


def torch_device(name: str) -> str:
    """Where PyTorch runs beside one of lmx's devices."""
    return name if name.startswith("cuda") else "cpu"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def best_of_bursts(work: Callable[[], object], bursts: int = 5, each: int = 10) -> float:
    return min(seconds(lambda: [work() is None for _ in range(each)]) for _ in range(bursts)) / each


def gpu_bandwidth(device: str) -> float:
    """The bytes read and written each second by a copy far larger than the card's cache."""
    source = torch.ones(1 << 28, device=device)
    target = torch.empty_like(source)
    return 2 * source.nbytes / best_of_bursts(lambda: target.copy_(source))


def load(source: str, dtype: str, device: str) -> Any:
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=getattr(torch, dtype))
    # With no end token, every answer runs to its full length, as lmx's do.
    model.generation_config = transformers.GenerationConfig(pad_token_id=0, eos_token_id=model.config.vocab_size)
    return model.to(device).eval()


def transformers_trials(model: Any) -> list[Trial]:
    """transformers shares nothing between questions, so one question stands for any number."""

    def tokens(rows: int, count: int) -> torch.Tensor:
        return torch.randint(model.config.vocab_size, (rows, count), device=model.device)

    def generate(ids: torch.Tensor, count: int, **settings: Any) -> Any:
        return model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, **settings)

    def prefill(count: int) -> float:
        return count / seconds(lambda: model(tokens(1, count), logits_to_keep=1))

    sample = partial(generate, tokens(1, PROMPT_TOKENS), ANSWER_TOKENS, do_sample=True, temperature=1.0, top_k=0)
    generate(tokens(1, 8), 2)
    measures: dict[str, Callable[[], float]] = {
        "prefill": partial(prefill, PREFILL_TOKENS),
        "decode": lambda: DECODE_TOKENS / seconds(lambda: generate(tokens(1, 1), DECODE_TOKENS)),
        "batch": lambda: STREAMS * STREAM_TOKENS / seconds(lambda: generate(tokens(STREAMS, 1), STREAM_TOKENS)),
        "singly": lambda: 1 / seconds(lambda: [sample() for _ in range(ANSWERS)]),
        "batched": lambda: 1 / seconds(lambda: sample(num_return_sequences=ANSWERS)),
    }
    if model.device.type == "cuda":
        measures["long_prefill"] = partial(prefill, LONG_PREFILL_TOKENS)
    elif model.dtype == torch.float32:
        measures["long"] = partial(prefill, LONG_PROMPT_TOKENS)
    return [Trial("transformers", str(model.dtype)[6:], row, measure) for row, measure in measures.items()]


def compiled_trials(model: Any, rows: list[str]) -> list[Trial]:
    """Greedy decoding in a bare loop, since generate's own work would hide much of what compiling gains."""

    @torch.compile(mode="reduce-overhead", fullgraph=True, dynamic=False)
    def compiled(ids: torch.Tensor, cache: Any) -> Any:
        return step(ids, cache)

    def step(ids: torch.Tensor, cache: Any) -> Any:
        # The cache goes by position, since its name differs between versions.
        return model(ids, None, None, cache, use_cache=True, logits_to_keep=1).logits.argmax(-1)

    def trial(row: str, streams: int, length: int, steps: int) -> Trial:
        prompts = torch.randint(model.config.vocab_size, (streams, length), device=model.device)
        cache = transformers.StaticCache(config=model.config, max_cache_len=length * steps)
        step(prompts, cache)  # allocates the cache, which a graph must find in place

        def run() -> None:
            cache.reset()
            ids = prompts
            for _ in range(steps):
                ids = compiled(ids, cache).clone()  # the next replay overwrites its output

        # The first call compiles, and the second records the graph.
        print(f"compiled {row} in {seconds(run) + seconds(run):.0f} s", flush=True)
        return Trial("transformers", "compiled", row, lambda: streams * length * steps / seconds(run))

    sizes = {"decode": (1, 1, DECODE_TOKENS), "batch": (STREAMS, 1, STREAM_TOKENS), "prefill": (1, PREFILL_TOKENS, 1)}
    return [trial(row, *size) for row, size in sizes.items() if row in rows]


def llama_trials(model: Any, folder: Path, threads: int, narrow: bool) -> list[Trial]:
    import llama_peer  # a GPU host need not have llama.cpp

    def rate(peer: llama_peer.Peer, streams: int, length: int, new_tokens: int) -> float:
        prompts = torch.randint(model.config.vocab_size, (streams, length)).tolist()
        return streams * (length + new_tokens - 1) / peer.seconds(prompts, new_tokens)

    ids, trials = list(range(100, 108)), []
    expected = model(torch.tensor([ids])).logits[0, -1].float()
    for dtype in ("f16", "bf16", "Q8_0", "Q4_K_M")[: 4 if narrow else 2]:
        name, least_likeness = (dtype, 0.8) if dtype.startswith("Q") else ("llama.cpp", 0.99)
        if dtype.startswith("Q"):
            llama_peer.quantize(folder / "bf16", dtype, threads)
        else:
            llama_peer.write_gguf(model, folder / dtype, dtype)
        for flash in (False, True):
            peer = llama_peer.Peer(folder / dtype, model.config.vocab_size, threads, flash)
            if torch.cosine_similarity(torch.from_numpy(peer.logits(ids)[-1]), expected, dim=0) < least_likeness:
                raise SystemExit(f"llama.cpp's logits in {dtype} are not those of transformers")
            sizes = {"prefill": (1, PREFILL_TOKENS, 1), "decode": (1, 1, DECODE_TOKENS)}
            for row, size in (sizes | {"batch": (STREAMS, 1, STREAM_TOKENS)}).items():
                trials.append(Trial(name, dtype + flash * ", flash", row, partial(rate, peer, *size)))
    return trials


def time_lmx(args: argparse.Namespace) -> dict[str, Any]:
    command = [args.lmx, "bench", "--json", "--rounds", "2", "--model", args.model, "--device", args.device]
    command += ["--threads", str(args.threads), "--only", args.only]
    result: dict[str, Any] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return result | {"questions_per_s": 1 / result.get("sampling_s_per_question", float("inf"))}


def time_narrow(args: argparse.Namespace, flags: str) -> dict[str, Any]:
    """Empty if the processor lacks the precision."""
    command = [args.lmx, "bench", "--json", "--rounds", "2", "--model", args.model, "--device", "cpu", *flags.split()]
    command += ["--threads", str(args.threads), "--only", ",".join(NARROW[flags][0])]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode and "need a processor" not in run.stderr:
        raise SystemExit(run.stderr)
    return dict(json.loads(run.stdout or "{}"))


def print_narrow(ours: list[dict[str, Any]], narrow: dict[str, list[dict[str, Any]]], trials: list[Trial]) -> None:
    for flags, rounds in narrow.items():
        rows, peer, setting = NARROW[flags]
        print(flags if rounds[0] else f"{flags}: this processor lacks it")
        for row in rows:
            title, key = ROWS[row]
            trial = fastest([t for t in trials if t.setting.startswith(setting)], peer, row)
            if (mine := best(rounds, key)) and trial:
                print(f"  {title:42}{mine:10.4g}{trial.best:10.4g}{mine / trial.best:8.2f}x  {trial.setting}", end="")
                print(f"; {mine / best(ours, key):.2f}x exact")


def fastest(trials: list[Trial], peer: str, row: str) -> Trial | None:
    return max((t for t in trials if (t.peer, t.row) == (peer, row)), key=lambda t: t.best, default=None)


def best(rounds: list[dict[str, Any]], key: str) -> float:
    return max(float(result.get(key, 0)) for result in rounds)


def print_table(ours: list[dict[str, Any]], trials: list[Trial]) -> None:
    print(f"{ours[0]['device']}; transformers {transformers.__version__}, torch {torch.__version__}")
    print(f"{'':44}{'lmx':>10}{'peer':>10}{'ratio':>9}")
    for row, (title, key) in ROWS.items():
        for peer in ("transformers", "llama.cpp"):
            if trial := fastest(trials, peer, row):
                mine = best(ours, key)
                print(f"{title:44}{mine:10.4g}{trial.best:10.4g}{mine / trial.best:8.2f}x  {peer}, {trial.setting}")
    for hook in ("capture", "steering"):
        if f"{hook}_overhead" in ours[0]:
            print(f"{hook} at every layer: {statistics.median(r[f'{hook}_overhead'] for r in ours):+.1%}")


def print_shares(ours: list[dict[str, Any]], model: Any, device: str) -> None:
    """A step reads one row of an input embedding that is not the output's too, and a prompt multiplies by neither."""
    config, table = model.config, model.get_input_embeddings().weight.numel()
    unread = 0 if config.tie_word_embeddings else table
    active = model.num_parameters() * ours[0]["active_weight_bytes"] / ours[0]["weight_bytes"]
    if flops := best(ours, "limit_flops_per_s"):
        attention = config.num_hidden_layers * config.hidden_size * PREFILL_TOKENS
        # Past its attention, the last layer runs only on the token that is read.
        layers = active - table - unread
        qkv = config.hidden_size**2 * (1 + 2 * config.num_key_value_heads / config.num_attention_heads)
        used = best(ours, "prefill_tokens_per_s") * 2 * (layers - layers / config.num_hidden_layers + qkv + attention)
        print(f"arithmetic limit: {flops / 1e9:.0f} GFLOP/s; prefill reaches {used / flops:.0%} of it")
    if bandwidth := gpu_bandwidth(device) if device != "cpu" else best(ours, "limit_bytes_per_s"):
        read = best(ours, "decode_tokens_per_s") * ours[0]["active_weight_bytes"] * (1 - unread / active)
        print(f"memory bandwidth: {bandwidth / 1e9:.1f} GB/s; one stream reads weights at {read / bandwidth:.0%} of it")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lmx", default="lmx")
    parser.add_argument("--model", required=True)
    parser.add_argument("--device", default="cpu", help="as for lmx; with sim or null, transformers runs on the CPU")
    parser.add_argument("--compiled", action="store_true", help="time prefill and decoding under torch.compile")
    parser.add_argument("--narrow", action="store_true", help="time the narrow precisions too, on the CPU")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], help="transformers' only type")
    parser.add_argument("--only", default="prefill,decode,batch,sampling,hooks", help="as for lmx bench")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    device = torch_device(args.device)
    models = [load(args.model, dtype, device) for dtype in ([args.dtype] if args.dtype else ["float32", "bfloat16"])]
    with tempfile.TemporaryDirectory() as folder:
        trials_of = partial(compiled_trials, rows=args.only.split(",")) if args.compiled else transformers_trials
        trials = [trial for model in models for trial in trials_of(model)]
        if args.device == "cpu" and models[0].config.model_type == "llama":
            trials += llama_trials(models[0], Path(folder), args.threads, args.narrow)
        ours = []
        narrow: dict[str, list[dict[str, Any]]] = {flags: [] for flags in NARROW if args.narrow}
        for _ in range(args.rounds):
            ours.append(time_lmx(args))
            for flags, rounds in narrow.items():
                rounds.append(time_narrow(args, flags))
            trials = [trial for trial in trials if best(ours, ROWS[trial.row][1])]
            for trial in trials:
                trial.best = max(trial.best, trial.measure())
            trials = [t for t in trials if 1.5 * t.best >= (fastest(trials, t.peer, t.row) or t).best]
    print_table(ours, trials)
    print_narrow(ours, narrow, trials)
    print_shares(ours, models[0], device)


if __name__ == "__main__":
    main()
