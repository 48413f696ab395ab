"""Time semantic entropy end to end in lmx and in LM-Polygraph, on the same models, prompts and number of samples.

    python time_polygraph.py --lmx bin/lmx

lmx runs all of experiments/semantic_entropy.hcl from an empty cache, so its time includes loading the models, the other
estimators and the report. LM-Polygraph's is that of sampling, judging and the estimator alone, with its models loaded.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import torch
from lm_polygraph.estimators import SemanticEntropy
from lm_polygraph.stat_calculators import SamplingGenerationCalculator, SemanticMatrixCalculator
from lm_polygraph.stat_calculators.semantic_classes import SemanticClassesCalculator
from lm_polygraph.utils.deberta import MultilingualDeberta
from lm_polygraph.utils.generation_parameters import GenerationParameters
from lm_polygraph.utils.model import WhiteboxModel
from transformers import AutoModelForCausalLM, AutoTokenizer

SPEC = Path(__file__).resolve().parents[2] / "experiments" / "semantic_entropy.hcl"


def run_lmx(args: argparse.Namespace) -> tuple[float, dict[str, Any], list[dict[str, Any]]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [args.lmx, "apply", SPEC, "--out", folder, "--cache", f"{folder}/cache", "--device", "cpu"]
        command += ["--threads", str(args.threads), "--var", f"model={args.model}", "--var", f"limit={args.questions}"]
        start = time.perf_counter()
        subprocess.run([*command, "--var", "p_true_shots=0"], check=True, capture_output=True)
        seconds = time.perf_counter() - start
        variables = json.loads(Path(folder, "manifest.json").read_text(encoding="utf-8"))["variables"]
        return seconds, variables, pq.read_table(f"{folder}/tables/cluster.meanings.parquet").to_pylist()


def run_polygraph(args: argparse.Namespace, variables: dict[str, Any], prompts: list[str]) -> tuple[float, list[float]]:
    dtype = getattr(torch, args.dtype)
    tokenizer: Any = AutoTokenizer.from_pretrained(args.model, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token  # it reads a sample up to its first end token
    parameters = GenerationParameters(stop_strings=["\n", "Question:", "Context:"])
    weights: Any = AutoModelForCausalLM.from_pretrained(args.model, dtype=dtype)
    weights.generation_config.pad_token_id = tokenizer.eos_token_id
    model = WhiteboxModel(weights.eval(), tokenizer, args.model, generation_parameters=parameters)
    judge = MultilingualDeberta(variables["judge"], batch_size=100, device="cpu")
    judge.deberta.to(dtype)
    # Its calculator hands the logits to NumPy, which has no bfloat16.
    judge.deberta.classifier.register_forward_hook(lambda _module, _inputs, logits: logits.float())
    calculators = [
        SamplingGenerationCalculator(int(variables["samples"])),
        SemanticMatrixCalculator(judge),
        SemanticClassesCalculator(),
    ]
    estimator = SemanticEntropy(class_probability_estimation="frequency")

    start, entropies = time.perf_counter(), []
    for first in range(0, len(prompts), args.batch):
        stats: dict[str, Any] = {"input_texts": prompts[first : first + args.batch]}
        for calculator in calculators:
            stats |= calculator(stats, stats["input_texts"], model, int(variables["max_tokens"]))
        entropies += list(estimator(stats))
    return time.perf_counter() - start, entropies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lmx", default="lmx")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--questions", type=int, default=32)
    parser.add_argument("--batch", type=int, default=16, help="questions that LM-Polygraph samples at once")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32", help="for LM-Polygraph")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    ours, variables, rows = run_lmx(args)
    theirs, entropies = run_polygraph(args, variables, [row["answer"]["prompt"] for row in rows])
    own = [row["meanings"]["discrete_entropy"] for row in rows]
    print(
        f"{len(rows)} questions × {variables['samples']} samples; LM-Polygraph {version('lm-polygraph')}, {args.dtype}"
    )
    print(f"lmx {ours:.1f} s, LM-Polygraph {theirs:.1f} s: {theirs / ours:.1f}x")
    correlation = np.corrcoef(own, entropies)[0, 1]
    print(f"mean entropy {np.mean(own):.2f} and {np.mean(entropies):.2f}, correlation {correlation:.2f}")


if __name__ == "__main__":
    main()
