"""Time a step of training in lmx and in PyTorch, in turns, on the same threads, weights and tokens.

    go test -c -o bin/runtime.test ./runtime && python time_training.py --test-binary bin/runtime.test

PyTorch has its best settings: no padding, no dropout, fused attention and fused AdamW. Both compute in f32 on a CPU.
Each run is a process of its own, whose peak resident memory is reported; PyTorch's is also given less what its
imports take. A time is that of the quickest step but the first. Where both start from the same weights, the losses
must agree. On a busy machine, use --threads 1 and read the CPU time: threads that wait for each other spin.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

LEARNING_RATE = 1e-4
TOLERANCE = {"cpu": 1e-3, "cuda": 0.1}
# A model, what is trained, and a batch's examples and tokens in each.
WORK: dict[str, tuple[str, dict[str, Any], int, int]] = {
    "gpt2": ("distilbert/distilgpt2", {}, 8, 64),
    "llama": ("HuggingFaceTB/SmolLM2-135M-Instruct", {}, 4, 128),
    "lora": ("HuggingFaceTB/SmolLM2-135M-Instruct", {"LoRA": {"Rank": 8}}, 4, 128),
    "classifier": ("sentence-transformers/all-MiniLM-L6-v2", {"Labels": ["no", "yes"]}, 32, 48),
}


def make_job(name: str, args: argparse.Namespace) -> dict[str, Any]:
    """Fields of lmx's runtime.Training, runtime.Example and runtime.DeviceOptions."""
    model, choice, batch, tokens = WORK[name]
    draw = random.Random(name)
    rows = [[draw.randrange(1000, 20000) for _ in range(tokens)] for _ in range(batch)]
    examples = [
        {"Input": {"IDs": ids}, "Label": i % 2}
        if "Labels" in choice
        else {"Input": {"IDs": ids[:1]}, "ContinuationIDs": ids[1:]}
        for i, ids in enumerate(rows)
    ]
    training = choice | {"Steps": args.steps, "BatchSize": batch, "Dropout": 0, "OmitEndToken": True}
    training["Optimizer"] = {"LearningRate": LEARNING_RATE, "ClipNorm": 1}
    device = {"Name": args.device, "Threads": args.threads}
    return {"Model": model, "Training": training, "Examples": examples, "Device": device}


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def train_in_pytorch(path: Path) -> None:
    import peft
    import torch
    import transformers

    imported = peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    job = json.loads(path.read_text())
    training, device = job["Training"], torch.device(job["Device"]["Name"])
    torch.set_num_threads(job["Device"]["Threads"])
    ids = torch.tensor([e["Input"]["IDs"] + e.get("ContinuationIDs", []) for e in job["Examples"]], device=device)
    model: Any
    if "Labels" in training:
        model = transformers.AutoModelForSequenceClassification.from_pretrained(job["Model"], dtype=torch.float32)
        inputs: dict[str, Any] = {"labels": torch.tensor([e["Label"] for e in job["Examples"]], device=device)}
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(job["Model"], dtype=torch.float32)
        inputs = {"labels": ids, "use_cache": False}
    if "LoRA" in training:
        rank = training["LoRA"]["Rank"]
        model = peft.get_peft_model(model, peft.LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear"))
    model.to(device).eval()
    trained = [p for p in model.parameters() if p.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=LEARNING_RATE, weight_decay=0, fused=True)
    seconds, cpu_seconds, losses = [], [], []
    for _ in range(training["Steps"]):
        start, cpu_start = time.perf_counter(), time.process_time()
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            loss = model(input_ids=ids, **inputs).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
        cpu_seconds.append(time.process_time() - cpu_start)
    result = {"Seconds": seconds[1:], "CPUSeconds": cpu_seconds[1:], "Losses": losses, "Imported": imported}
    path.write_text(json.dumps(result))


def measure(command: list[str], job: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "job.json"
        path.write_text(json.dumps(job))
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen(command, env=os.environ | {"LMX_BENCH_TRAINING": str(path)}, stdout=log)
            _, status, usage = os.wait4(process.pid, 0)
            if status != 0:
                log.seek(0)
                sys.exit(f"{command[0]} failed:\n{log.read()}")
        result: dict[str, Any] = json.loads(path.read_text())
    return result | {"Bytes": peak_bytes(usage)}


def compare(name: str, args: argparse.Namespace) -> None:
    job, ours, theirs = make_job(name, args), [], []
    for _ in range(args.rounds):
        ours.append(
            measure([args.test_binary, "-test.run=^$", "-test.bench=^BenchmarkTraining$", "-test.benchtime=1x"], job)
        )
        theirs.append(measure([sys.executable, __file__], job))
    our_size, their_size = max(run["Bytes"] for run in ours) >> 20, min(run["Bytes"] for run in theirs) >> 20
    bare = their_size - (theirs[0]["Imported"] >> 20)
    print(f"{name}: {job['Model']}, {WORK[name][2]} × {WORK[name][3]} tokens")
    for title, clock in [("step    ", "Seconds"), ("CPU time", "CPUSeconds")]:
        our_time, their_time = (min(min(run[clock]) for run in runs) for runs in (ours, theirs))
        print(f"  {title}  lmx {our_time:.3g} s, PyTorch {their_time:.3g} s: {their_time / our_time:.2f}x")
    print(f"  memory    lmx {our_size} MiB, PyTorch {their_size} MiB ({bare} without its imports)", flush=True)
    # A new head starts at random. So do adapters, but they change nothing until the first update.
    same = {"Labels": 0, "LoRA": 1}.get(next(iter(WORK[name][1]), ""), args.steps)
    errors = [abs(a - b) for a, b in zip(ours[0]["Losses"][:same], theirs[0]["Losses"], strict=False)]
    if errors:
        print(f"  the losses of {same} steps differ by at most {max(errors):.2g}", flush=True)
        if not max(errors) <= TOLERANCE[args.device.partition(":")[0]]:
            sys.exit("lmx and PyTorch disagree")


def main() -> None:
    if path := os.environ.get("LMX_BENCH_TRAINING"):
        train_in_pytorch(Path(path))
        return
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--test-binary", required=True)
    parser.add_argument("--only", nargs="+", choices=list(WORK), default=list(WORK))
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N; on a GPU both multiply in bf16")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    if args.steps < 2 or args.rounds < 1:
        parser.error("take at least 2 steps and 1 round")
    for name in args.only:
        compare(name, args)


if __name__ == "__main__":
    main()
