"""Check a run of experiments/detectors.hcl against LM-Polygraph's own calculators, estimators and metrics.

    lmx apply experiments/detectors.hcl --out results
    python verify/python/check_detectors.py results --model-rows 5

The library is given the run's prompts and samples. It finds the greedy answers itself, and transformers and
sentence-transformers compute every probability, attention weight and similarity. Lookback Lens, which the library
lacks, follows its authors' formula. It exits 1 if anything differs by more than its tolerance.

    python verify/python/check_detectors.py --fixture

runs the spec on tiny models, checks that run, and keeps the library's values in dsl/testdata/detectors.json.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polygraph_metrics
import pyarrow.parquet as pq
import torch
from lm_polygraph import estimators, stat_calculators
from lm_polygraph.utils.deberta import MultilingualDeberta
from lm_polygraph.utils.generation_parameters import GenerationParameters
from lm_polygraph.utils.model import WhiteboxModel
from published_tokenizer import load_tokenizer
from safetensors.torch import load_file, save_file
from sentence_transformers import CrossEncoder
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from transformers import AutoModelForCausalLM

Row = dict[str, Any]
ROOT = Path(__file__).resolve().parents[2]
CUE = "\nAnswer:"
TOLERANCE = 1e-3
ESTIMATORS = {
    "sequence_probability": estimators.MaximumSequenceProbability(),
    "perplexity": estimators.Perplexity(),
    "mean_token_entropy": estimators.MeanTokenEntropy(),
    "cocoa_probability": estimators.CocoaMSP(),
    "cocoa_perplexity": estimators.CocoaPPL(),
    "cocoa_entropy": estimators.CocoaMTE(),
    "rauq": estimators.RAUQ(),
    "ccp": estimators.ClaimConditionedProbability(),
    "token_sar": estimators.TokenSAR(),
    "sar": estimators.SAR(),
    "degree": estimators.DegMat(),
    "eigenvalues": estimators.EigValLaplacian(),
    "eccentricity": estimators.Eccentricity(),
    "kernel_language_entropy": estimators.KernelLanguageEntropy(),
}


class FreeToEnd(WhiteboxModel):
    """The library forbids the end token in an answer's first two steps, and lmx does not."""

    def generate(self, **args: Any) -> Any:
        self.generation = super().generate(**{**args, "min_new_tokens": 0})
        return self.generation


class Library:
    def __init__(self, variables: Row) -> None:
        self.max_tokens = int(variables["max_tokens"])
        self.tokenizer = load_tokenizer(variables["model"])
        self.weights: Any = AutoModelForCausalLM.from_pretrained(
            variables["model"], dtype=torch.float32, attn_implementation="eager"
        )
        parameters = GenerationParameters(stop_strings=["\n"])
        self.model = FreeToEnd(self.weights, self.tokenizer, variables["model"], generation_parameters=parameters)
        judge = MultilingualDeberta(variables["judge"], batch_size=20, device="cpu")
        judge.deberta.float()
        self.of_tokens = [stat_calculators.EntropyCalculator(), stat_calculators.GreedyAlternativesNLICalculator(judge)]
        encoder = CrossEncoder(variables["similarity"], device="cpu", model_kwargs={"dtype": torch.float32})
        self.of_texts = [
            stat_calculators.CrossEncoderSimilarityMatrixCalculator(),
            stat_calculators.GreedyCrossEncoderSimilarityMatrixCalculator(),
        ]
        for calculator in self.of_texts:
            calculator.crossencoder, calculator.crossencoder_setup = encoder, True
        self.of_texts.append(stat_calculators.SemanticMatrixCalculator(judge))
        ESTIMATORS["rauq"].alpha = variables["rauq_alpha"]

    def log_probs(self, prompt: list[int], ids: list[int]) -> list[float]:
        logits = self.weights(torch.tensor([prompt + ids]), logits_to_keep=len(ids) + 1).logits[0].log_softmax(-1)
        return [float(logits[step, token]) for step, token in enumerate(ids)]

    def lookback(self) -> list[float]:
        """Each head's ratio, averaged over the steps of the last generation."""
        steps = self.model.generation.attentions
        context = steps[0][0].shape[-1] - len(self.tokenizer(CUE, add_special_tokens=False).input_ids)
        ratios = []
        for layers in steps:
            weights = torch.stack([layer[0, :, -1] for layer in layers])
            old, new = weights[..., :context].mean(-1), weights[..., context:].mean(-1)
            ratios.append(old / (old + new))
        return list(torch.stack(ratios).mean(0).flatten().tolist())

    @torch.inference_mode()
    def scores(self, row: Row) -> Row:
        answer, samples = row["answer"], row["samples"]
        steps = min(self.max_tokens, len(answer["ids"]) + 1)
        stats = stat_calculators.GreedyProbsCalculator()({}, [answer["prompt"]], self.model, steps)
        greedy = stats["greedy_tokens"][0]
        if greedy[: len(answer["ids"])] != answer["ids"]:
            sys.exit(f"The greedy answers to {row['question']!r} differ: {answer['ids']} and {greedy}")
        for calculator in self.of_tokens:
            stats |= calculator(stats, None, self.model)
        stats |= {
            "model": self.model,
            "input_texts": [row["question"]],
            "greedy_texts": [answer["text"]],
            # Whatever ended the answer is an end token, to which TokenSAR gives no weight.
            "greedy_tokens": [answer["ids"] + [self.tokenizer.eos_token_id] * (len(greedy) - len(answer["ids"]))],
            "sample_texts": [[sample["text"] for sample in samples]],
            "sample_tokens": [[sample["ids"] for sample in samples]],
            "sample_log_likelihoods": [[self.log_probs(stats["input_tokens"][0], s["ids"]) for s in samples]],
        }
        for calculator in self.of_texts:
            stats |= calculator(stats, None, self.model)
        scores = {name: float(estimator(stats)[0]) for name, estimator in ESTIMATORS.items()}
        # The library never has an empty text to weigh.
        if not answer["ids"]:
            del scores["token_sar"]
        if not all(sample["ids"] for sample in samples):
            del scores["sar"]
        return {"uncertainty": scores, "lookback": self.lookback()}


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder, self.faults = folder, 0
        manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        self.variables = manifest["variables"]
        self.steps = {entry["step"]: entry for entry in manifest["steps"]}
        self.outputs = json.loads((folder / "outputs.json").read_text(encoding="utf-8"))
        predictions = {row["question"]: row["lens"] for row in self.table("probe.lens.best") if row["label"] == "real"}
        texts = {row["row_id"]: row for row in self.table("module.detectors.generate.samples")}
        answers = {row["row_id"]: row["answer"] for row in self.table("generate.answer")}
        measured = "module.detectors.table.measured"
        ratios = load_file(folder / self.steps[measured]["tensors"])["lookback"]
        self.rows = [
            row
            | {"answer": answers[row["row_id"]], "samples": texts[row["row_id"]]["samples"]}
            | {"lens": predictions[row["question"]], "lookback": ratio.flatten().tolist()}
            for row, ratio in zip(self.table(measured), ratios, strict=True)
        ]

    def table(self, step: str) -> list[Row]:
        rows: list[Row] = pq.read_table(self.folder / self.steps[step]["table"]).to_pylist()
        return rows

    def compare(self, name: str, ours: Any, theirs: Any, tolerance: float = TOLERANCE) -> None:
        gap = np.max(np.abs(np.array(ours, float) - theirs))
        self.faults += not gap <= tolerance
        print(
            f"{name:28}{np.size(theirs):6} values, largest difference {gap:.1e}{'' if gap <= tolerance else '  WRONG'}"
        )


def check_detectors(run: Run, count: int) -> list[Row]:
    library, rows = Library(run.variables), run.rows[:count]
    expected = [library.scores(row) for row in rows]
    for name in ESTIMATORS:
        known = [i for i, row in enumerate(expected) if name in row["uncertainty"]]
        ours, theirs = ([side[i]["uncertainty"][name] for i in known] for side in (rows, expected))
        run.compare(name, ours, theirs)
    run.compare("lookback ratios", [row["lookback"] for row in rows], [row["lookback"] for row in expected])
    return expected


def lens_logits(run: Run, ratios: list[list[float]]) -> Any:
    features, wrong = np.array(ratios), np.array([row["wrong"] for row in run.rows])
    folds, logits = np.array([row["lens"]["fold"] for row in run.rows]), np.zeros(len(wrong))
    for fold in set(folds):
        test = folds == fold
        regression = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(features[~test], wrong[~test])
        logits[test] = regression.decision_function(features[test])
    return logits


def check_metrics(run: Run) -> None:
    if any(row["lens"]["logit"] is None for row in run.rows):
        print("There are too few rows to check Lookback Lens's classifier and the metrics.")
        return
    logits = lens_logits(run, [row["lookback"] for row in run.rows])
    run.compare("lookback_lens", [row["lens"]["logit"] for row in run.rows], logits)
    wrong = np.array([row["wrong"] for row in run.rows])
    scores = {name: np.array([row["uncertainty"][name] for row in run.rows], float) for name in ESTIMATORS}
    ranked = {name: (values[~np.isnan(values)], wrong[~np.isnan(values)]) for name, values in scores.items()}
    chances = {
        "sequence_probability": 1 - np.exp(-scores["sequence_probability"]),
        "ccp": 1 + scores["ccp"],
        "degree": scores["degree"],
        "lookback_lens": np.array([row["lens"]["probability"] for row in run.rows]),
    }
    expected = {
        "auroc": {name: roc_auc_score(labels, values) for name, (values, labels) in ranked.items()},
        "prr": {name: polygraph_metrics.prr(values, labels, 0.5) for name, (values, labels) in ranked.items()},
        "brier": {name: brier_score_loss(wrong, p) for name, p in chances.items()},
        "calibration_error": {name: polygraph_metrics.calibration_error(p, wrong, 20) for name, p in chances.items()},
    }
    for kind, values in expected.items():
        run.compare(kind, [run.outputs[kind][name] for name in values], list(values.values()), 1e-9)


def tiny_models(folder: Path, ends: list[int]) -> Row:
    """dsl/detectors_test.go makes the same ones."""
    models = ROOT / "verify/testdata/models"
    sources = {"model": "qwen3-moe", "judge": "deberta-v3", "similarity": "deberta-v3"}
    paths = {variable: Path(shutil.copytree(models / name, folder / variable)) for variable, name in sources.items()}
    config = json.loads((paths["model"] / "config.json").read_text(encoding="utf-8"))
    (paths["model"] / "config.json").write_text(json.dumps(config | {"use_sliding_window": False}))
    (paths["model"] / "generation_config.json").write_text(json.dumps({"eos_token_id": ends}))
    config = json.loads((paths["judge"] / "config.json").read_text(encoding="utf-8"))
    config["label2id"] = {label: int(number) for number, label in config["id2label"].items()}
    (paths["judge"] / "config.json").write_text(json.dumps(config))
    (paths["similarity"] / "config.json").write_text(json.dumps(config | {"id2label": {0: "alike"}, "label2id": None}))
    weights = load_file(models / "deberta-v3/model.safetensors")
    weights = {name: values[:1] if name.startswith("classifier.") else values for name, values in weights.items()}
    save_file(weights, paths["similarity"] / "model.safetensors", {"format": "pt"})
    return paths


def centre_judge(judge: Path, run: Run) -> list[float]:
    """A random judge gives every pair one label. This sets and returns biases that make each label as likely."""
    logits = [verdict["logits"] for row in run.table("module.detectors.classify.swaps") for verdict in row["swaps"]]
    weights = {name: values.clone() for name, values in load_file(judge / "model.safetensors").items()}
    weights["classifier.bias"] = (weights["classifier.bias"] - torch.tensor(logits).mean(0)).half()
    save_file(weights, judge / "model.safetensors", {"format": "pt"})
    return list(weights["classifier.bias"].tolist())


def write_fixture(lmx: str, folder: Path) -> Run:
    ends = list(range(2, 320, 9))  # so that answers and samples end early, and some at once
    variables = {"instruction": "", "shots": 0, "samples": 4, "max_tokens": 5, "seed": 1}
    settings = variables | tiny_models(folder, ends) | {"dataset": folder / "qa.jsonl"}

    def apply(rows: list[Row]) -> Run:
        (folder / "qa.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        command = [lmx, "apply", f"{ROOT}/experiments/detectors.hcl", "--device=cpu", f"--out={folder}/results"]
        command += [f"--cache={folder}/cache", *(f"--var={name}={value}" for name, value in settings.items())]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return Run(folder / "results")

    # So that some answers are right, every other gold answer is the model's own.
    first = apply(
        [{"question": f"{letter * 3} {i}?", "answers": ["none"]} for i, letter in enumerate("abcdefghijklmnop")]
    )
    golds = {row["question"]: [row["answer"]["text"] if i % 2 else "none"] for i, row in enumerate(first.rows)}
    biases = centre_judge(folder / "judge", first)
    run = apply([{"question": question, "answers": answers} for question, answers in golds.items()])
    expected = check_detectors(run, len(run.rows))
    logits = lens_logits(run, [row["lookback"] for row in expected])
    rows = [
        {"question": row["question"], "answers": golds[row["question"]], "logit": logit} | values
        for row, values, logit in zip(run.rows, expected, logits, strict=True)
    ]
    fixture = json.dumps({"variables": variables, "ends": ends, "biases": biases, "rows": rows})
    rounded = json.loads(fixture, parse_float=lambda text: round(float(text), 7))
    (ROOT / "dsl/testdata/detectors.json").write_text(json.dumps(rounded, separators=(",", ":")) + "\n")
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("results", type=Path, nargs="?", help="the folder that lmx apply wrote")
    source.add_argument("--fixture", action="store_true")
    parser.add_argument("--model-rows", type=int, default=5, help="how many rows the library scores")
    parser.add_argument("--lmx", default="lmx")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        run = write_fixture(args.lmx, Path(folder)) if args.fixture else Run(args.results)
        if not args.fixture and args.model_rows > 0:
            check_detectors(run, args.model_rows)
        check_metrics(run)
    sys.exit(1 if run.faults else 0)


if __name__ == "__main__":
    main()
