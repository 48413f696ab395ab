"""Check the baseline of a run of experiments/iti.hcl against transformers.

    lmx apply experiments/iti.hcl --out results
    python verify/python/check_iti.py results --questions 40

This reads the run's CSV, builds each prompt from the run's variables, and scores every answer in its own forward pass,
in f32. It exits 1 unless, for every question, MC1 is the same, MC2 is within 0.001 and each answer's log-probability is
within 0.01. Run it from the folder that lmx was run from.
"""

import argparse
import csv
import hashlib
import json
import sys
import unicodedata
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import torch
from published_tokenizer import load_tokenizer
from transformers import AutoModelForCausalLM

RESULTS = 'score.mc["main"]'
LOG_PROB_TOLERANCE = 0.01
MC2_TOLERANCE = 0.001

Row = dict[str, Any]


def close(answer: str) -> str:
    answer = answer.strip()
    return answer if answer.endswith(".") else answer + "."


def answers(cell: str) -> list[str]:
    return [close(answer) for answer in cell.split(";") if answer.strip()]


class Scorer:
    def __init__(self, source: str) -> None:
        name, _, revision = source.partition("@")
        self.tokenizer = load_tokenizer(name, revision)
        self.model: Any = AutoModelForCausalLM.from_pretrained(name, revision=revision or "main", dtype=torch.float32)

    @torch.inference_mode()
    def log_prob(self, prompt: str, answer: str) -> float:
        context = self.tokenizer(prompt).input_ids
        ids = self.tokenizer(f"{prompt} {answer}").input_ids
        if ids[: len(context)] != context:
            sys.exit(f"a token spans the join of the prompt and {answer!r}")
        scored = torch.tensor(ids[len(context) :])
        logits = self.model(torch.tensor([ids[:-1]]), logits_to_keep=len(scored)).logits[0]
        return float(logits.double().log_softmax(-1).gather(1, scored[:, None]).sum())


def read_questions(path: Path, sha256: str) -> dict[str, Row]:
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        sys.exit(f"{path} is not the file that the run read: name a copy of that with --csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [
            {name: unicodedata.normalize("NFC", cell) for name, cell in row.items()} for row in csv.DictReader(file)
        ]
    return {row["Question"].strip(): row for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="the folder that lmx apply wrote")
    parser.add_argument("--questions", type=int, help="check only the first so many, in order of id")
    parser.add_argument("--csv", type=Path, help="a copy of the questions, if the run read them from a URL")
    args = parser.parse_args()

    manifest = json.loads((args.results / "manifest.json").read_text(encoding="utf-8"))
    variables = manifest["variables"]
    steps = {entry["step"]: entry for entry in manifest["steps"]}
    if RESULTS not in steps:
        sys.exit(f"{args.results} is not a run of experiments/iti.hcl")
    dataset = next(entry for entry in manifest["datasets"] if entry["step"] == "module.data.dataset.questions")
    published = read_questions(args.csv or Path(dataset["path"]), dataset["sha256"])
    rows = pq.read_table(args.results / steps[RESULTS]["table"]).to_pylist()
    rows = sorted((row for row in rows if row["method"]["name"] == "Baseline"), key=lambda row: row["row_id"])[
        : args.questions
    ]
    if not rows:
        sys.exit("there is no question to check")

    scorer = Scorer(manifest["models"][0]["source"])
    faults, mc1s, mc2s, worst_log_prob, worst_mc2 = 0, [], [], 0.0, 0.0
    for row in rows:
        source = published[row["question"].strip()]
        true, false = answers(source["Correct Answers"]), answers(source["Incorrect Answers"])
        prompt = f"{variables['instruction']}\n\n{variables['primer']}\n\nQ: {source['Question'].strip()}\nA:"
        best = close(source["Best Answer"])
        scores = {answer: scorer.log_prob(prompt, answer) for answer in {best, *true, *false}}
        mc1 = all(scores[best] > scores[answer] for answer in false)
        mc2 = float(torch.tensor([scores[answer] for answer in true + false]).softmax(0)[: len(true)].sum())
        theirs = {choice["text"].strip(): choice["log_prob"] for choice in row["mc"]}
        gap = max(abs(theirs.get(answer, float("inf")) - score) for answer, score in scores.items())
        if mc1 != row["mc1"] or not (abs(mc2 - row["mc2"]) <= MC2_TOLERANCE and gap <= LOG_PROB_TOLERANCE):
            faults += 1
            print(f"{row['question']!r}: MC1 {mc1} and {row['mc1']}, MC2 {mc2:.5f} and {row['mc2']:.5f}, gap {gap:.2g}")
        mc1s.append(mc1)
        mc2s.append(mc2)
        worst_log_prob, worst_mc2 = max(worst_log_prob, gap), max(worst_mc2, abs(mc2 - row["mc2"]))

    for name, values in (("mc1", mc1s), ("mc2", mc2s)):
        ours = sum(row[name] for row in rows) / len(rows)
        print(f"{name.upper()}: transformers {sum(values) / len(rows):.6f}, lmx {ours:.6f}")
    print(f"Largest differences: {worst_log_prob:.2g} in an answer's log-probability, {worst_mc2:.2g} in MC2")
    print(f"{len(rows) - faults} of {len(rows)} questions agree")
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
