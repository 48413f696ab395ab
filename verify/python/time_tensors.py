"""Measure what tensors in the language cost: path patching beside TransformerLens, a set beside no edit, and memory.

    python time_tensors.py --lmx bin/lmx --model HuggingFaceTB/SmolLM2-135M-Instruct

Each figure for lmx is of a whole `lmx apply` with an empty cache. Path patching is always on gpt2.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

EXPERIMENTS = Path(__file__).resolve().parents[2] / "experiments"
RECEIVERS = {9: [6, 9], 10: [0]}
SPEC = """
model "lm" { source = "%(model)s" }
locals { v = 0.01 * random({ width = model.lm.width }, 0) }
table "rows" {
  cross  = { n = range(%(rows)d) }
  derive = { ids = [for i in range(%(tokens)d) : 100 + (row.n + 1) * (i + 1) %% 9973] }
}
%(step)s "run" {
  over   = table.rows
  model  = model.lm
  prompt = row.ids
  %(settings)s
}
%(after)s
"""
EDITS = {"no edit": "", "add": "intervention { add = local.v }", "set": "intervention { set = x + local.v }"}
WORK = {
    "scoring 32 texts of 64 tokens": {"step": "score", "rows": 32, "tokens": 64, "own": "continuation = [5]"},
    "32 answers of 48 tokens": {
        "step": "generate",
        "rows": 32,
        "tokens": 4,
        "own": "max_tokens = 48\nignore_eos = true",
    },
    "one answer of 256 tokens": {
        "step": "generate",
        "rows": 1,
        "tokens": 4,
        "own": "max_tokens = 256\nignore_eos = true",
    },
}


def apply(lmx: str, spec: Path | str) -> tuple[float, int, dict[str, Any]]:
    """Returns the seconds, the peak resident bytes and the outputs."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(spec, str):
            Path(folder, "spec.hcl").write_text(spec)
            spec = Path(folder, "spec.hcl")
        start = time.perf_counter()
        command = [lmx, "apply", str(spec), "--device", "cpu", "--cache", f"{folder}/cache", "--out", f"{folder}/out"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{' '.join(command)} failed")
        seconds = time.perf_counter() - start
        return seconds, 1024 * usage.ru_maxrss, json.loads(Path(folder, "out/outputs.json").read_text())


def time_edits(args: argparse.Namespace) -> None:
    for name, work in WORK.items():
        seconds: dict[str, list[float]] = {edit: [] for edit in EDITS}
        for turn, i in product(range(args.rounds), range(len(EDITS))):
            edit, text = list(EDITS.items())[(turn + i) % len(EDITS)]
            spec = SPEC % (work | {"model": args.model, "settings": f"{work['own']}\n{text}", "after": ""})
            seconds[edit].append(apply(args.lmx, spec)[0])
        plain = seconds.pop("no edit")
        costs = {
            edit: statistics.median(a / b - 1 for a, b in zip(s, plain, strict=True)) for edit, s in seconds.items()
        }
        print(
            f"{name}: {min(plain):.2f} s; in the median round " + ", ".join(f"{e} {c:+.1%}" for e, c in costs.items())
        )


def measure_memory(args: argparse.Namespace) -> None:
    after = 'table "t" {\nover = score.run\nderive = { size = mean(norm(row.run.x, "width")) }\n}'
    settings = {"model": args.model, "step": "score", "tokens": 64, "settings": 'capture "x" { token = "prompt" }'}
    few, many = (apply(args.lmx, SPEC % (settings | {"rows": rows, "after": after}))[1] for rows in (64, 640))
    print(f"every layer and token: {few >> 20} MiB for 64 rows, {many >> 20} MiB for 640: {many / few - 1:+.1%}")


def path_patching(model: Any, rows: list[dict[str, str]], shortcuts: bool) -> list[list[float]]:
    """The effect of each sender on queries, keys and values. With shortcuts, it asks for no more than it needs."""
    clean, corrupted = (model.to_tokens([row[name] for row in rows]) for name in ("prompt", "corrupted"))
    right, wrong = ([model.to_single_token(row[name]) for row in rows] for name in ("right", "wrong"))
    logits, held = model.run_with_cache(clean)
    bad, each = model.run_with_cache(corrupted)[1], range(len(rows))

    def difference(logits: Any) -> float:
        return float((logits[each, -1, right] - logits[each, -1, wrong]).mean())

    def hold(sender: tuple[int, int], z: Any, hook: Any) -> None:
        z[:] = held[hook.name]
        if hook.layer() == sender[0]:
            z[:, :, sender[1]] = bad[hook.name][:, :, sender[1]]

    def receive(relayed: Any, x: Any, hook: Any) -> None:
        x[:, :, RECEIVERS[hook.layer()]] = relayed[hook.name][:, :, RECEIVERS[hook.layer()]]

    def run(first: int, end: int, hooks: Any) -> Any:
        if not shortcuts:
            return model.run_with_hooks(clean, fwd_hooks=hooks)
        x = model.run_with_hooks(held["resid_pre", first], start_at_layer=first, stop_at_layer=end, fwd_hooks=hooks)
        return model.unembed(model.ln_final(x[:, -1:])) if end == model.cfg.n_layers else None

    inputs = [[f"blocks.{layer}.attn.hook_{letter}" for layer in RECEIVERS] for letter in "qkv"]
    effects = []
    for sender in product(range(max(RECEIVERS)), range(model.cfg.n_heads)):
        relayed, keeping, _ = model.get_caching_hooks(sum(inputs, []))
        holding = [(f"blocks.{i}.attn.hook_z", partial(hold, sender)) for i in range(sender[0], model.cfg.n_layers)]
        run(sender[0], max(RECEIVERS) + 1, holding + keeping)
        hooks = [[(name, partial(receive, relayed)) for name in names] for names in inputs]
        effects.append([difference(run(min(RECEIVERS), model.cfg.n_layers, h)) - difference(logits) for h in hooks])
    return effects


def time_path_patching(args: argparse.Namespace) -> None:
    import torch
    from transformer_lens.model_bridge import TransformerBridge

    rows = [json.loads(line) for line in (EXPERIMENTS / "data/ioi.jsonl").read_text().splitlines()]
    seconds, _, outputs = apply(args.lmx, EXPERIMENTS / "ioi.hcl")
    ours = torch.tensor([outputs["path_effect"][name] for name in ("query", "key", "value")]).flatten(1).T
    print(f"all of ioi.hcl: {seconds:.1f} s")
    torch.set_grad_enabled(False)
    model = TransformerBridge.boot_transformers("openai-community/gpt2", device="cpu")
    for name, shortcuts in (("whole passes", False), ("start_at_layer, stop_at_layer and only the last logits", True)):
        start = time.perf_counter()
        error = float((torch.tensor(path_patching(model, rows, shortcuts)) - ours).abs().max())
        theirs = time.perf_counter() - start
        print(
            f"TransformerLens's path patching, with {name}: {theirs:.1f} s, {theirs / seconds:.1f}x; within {error:.1e}"
        )
        if not error <= 1e-3:
            sys.exit("lmx and TransformerLens disagree")


def main() -> None:
    # Memory comes first, since a child's peak counts that of this process, which torch makes large.
    stages = {"memory": measure_memory, "edits": time_edits, "patching": time_path_patching}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lmx", default="lmx")
    parser.add_argument("--model", required=True)
    parser.add_argument("--only", default=",".join(stages))
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    for stage in args.only.split(","):
        stages[stage](args)


if __name__ == "__main__":
    main()
