"""Time experiments/sep.hcl end to end against transformers and scikit-learn, and lmx's start to its first token.

    python time_sep.py --lmx bin/lmx

The peer works as the paper's authors do: one answer and one pair of texts at a time, with the same prompts, model and
judge, and then scikit-learn's probes on the same folds. Both times include loading the models. Only lmx's includes the
intervals, plots and report.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from check_sep import Judge, Run
from published_tokenizer import load_tokenizer
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForCausalLM, StopStringCriteria

SPEC = Path(__file__).resolve().parents[2] / "experiments" / "sep.hcl"
STOPS = ["\n", "Question:", "Context:"]
FIRST_TOKEN = """
variable "model" {}
model "lm" { source = var.model }
dataset "one" { source = "one.jsonl" }
generate "token" {
  over       = dataset.one
  model      = model.lm
  prompt     = row.text
  max_tokens = 1
}
"""


def apply(args: argparse.Namespace, spec: Path, out: Path, *more: str) -> float:
    command = [args.lmx, "apply", spec, "--out", out, "--cache", out / "cache", "--device", "cpu"]
    start = time.perf_counter()
    command += ["--threads", str(args.threads), "--var", f"model={args.model}", *more]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def first_token(args: argparse.Namespace, folder: Path) -> tuple[float, float]:
    """Whole runs that generate one token: with an empty cache, which hashes the weights, and then for a new prompt."""
    (folder / "one.hcl").write_text(FIRST_TOKEN)

    def seconds(country: str, attempt: int) -> float:
        (folder / "one.jsonl").write_text(json.dumps({"text": f"The capital of {country} is"}))
        return apply(args, folder / "one.hcl", folder / str(attempt))

    return min(seconds("Peru", i) for i in range(5)), min(seconds("Chile", i) for i in range(5))


def entropy(judge: Judge, question: str, answers: list[str]) -> float:
    """Each unassigned answer opens a cluster, and is compared both ways with every later one."""
    texts, clusters = [f"{question} {answer}" for answer in answers], [-1] * len(answers)
    for i, first in enumerate(texts):
        if clusters[i] < 0:
            clusters[i] = i
            for j, second in enumerate(texts[i + 1 :], i + 1):
                if all([judge.entailed([(first, second)]), judge.entailed([(second, first)])]):
                    clusters[j] = i
    return float(stats.entropy(np.unique(clusters, return_counts=True)[1]))


def fit_probes(states: Any, targets: list[Any], outer: Any, inner: Any) -> None:
    trainings = [outer != fold for fold in range(len(inner))]
    trainings += [(folds >= 0) & (folds != held) for folds in inner for held in range(folds.max() + 1)]
    for labels in targets:
        for site in range(states.shape[1]):
            for train in trainings:
                if len(set(labels[train])) == 2:
                    LogisticRegression().fit(states[train, site], labels[train]).predict_proba(states[~train, site])


@torch.inference_mode()
def run_peer(args: argparse.Namespace, run: Run) -> dict[str, float]:
    marks = [time.perf_counter()]
    model: Any = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    tokenizer, judge = load_tokenizer(args.model, None), Judge(run)
    settings: dict[str, Any] = {"max_new_tokens": int(run.variables["max_tokens"])}
    settings |= {"do_sample": True, "return_dict_in_generate": True}
    settings |= {"stopping_criteria": [StopStringCriteria(tokenizer, STOPS)], "pad_token_id": tokenizer.eos_token_id}
    marks.append(time.perf_counter())

    states, samples = [], []
    for row in run.rows:
        inputs = tokenizer(row["answer"]["prompt"], return_tensors="pt")
        steps = model.generate(**inputs, **settings, temperature=0.1, output_hidden_states=True).hidden_states
        states.append(torch.cat([layer[:, -1] for step in (steps[0], steps[-1]) for layer in step[1:]]))
        drawn = [model.generate(**inputs, **settings, top_k=50) for _ in range(int(run.variables["samples"]))]
        texts = [tokenizer.decode(one.sequences[0, inputs.input_ids.shape[1] :]) for one in drawn]
        samples.append([text.split("\n")[0].strip() for text in texts])
    marks.append(time.perf_counter())

    entropies = np.array([entropy(judge, row["question"], texts) for row, texts in zip(run.rows, samples, strict=True)])
    marks.append(time.perf_counter())

    targets = [entropies > entropies.mean(), np.array([row["wrong"] for row in run.rows])]
    fit_probes(torch.stack(states).numpy(), targets, *run.folds())
    marks.append(time.perf_counter())
    return dict(zip(["loading", "sampling", "judging", "probing"], np.diff(marks), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lmx", default="lmx")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--questions", type=int, default=16)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    warnings.simplefilter("ignore", ConvergenceWarning)  # the default solver stops at 100 iterations
    with tempfile.TemporaryDirectory() as folder:
        first, later = first_token(args, Path(folder))
        print(f"start to first token: {first:.2f} s in a checkpoint's first run, {later:.2f} s afterwards")
        ours = apply(args, SPEC, Path(folder, "sep"), "--var", f"limit={args.questions}", "--var", "probe_c=1")
        parts = run_peer(args, Run(Path(folder, "sep")))
    theirs, split = sum(parts.values()), ", ".join(f"{name} {seconds:.1f} s" for name, seconds in parts.items())
    print(f"{args.questions} questions: lmx {ours:.1f} s, the peer {theirs:.1f} s ({split}): {theirs / ours:.1f}x")


if __name__ == "__main__":
    main()
