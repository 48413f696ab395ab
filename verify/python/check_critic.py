"""Check the results of experiments/critic.hcl against sacreBLEU, NLTK, bert-score and transformers.

    python verify/python/check_critic.py results/critic [ROWS]

It works out the measures again for every system, and decodes ROWS entries again with the first critic,
scoring all five tokens at each step. The generator must be a decoder.
"""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from text_metrics import bert_scores, bleu, meteor
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

TOLERANCE = 1e-3


class Run:
    def __init__(self, folder: Path) -> None:
        manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        self.folder, self.settings = folder, manifest["variables"]
        self.steps = {step["step"]: step for step in manifest["steps"]}
        self.quality = json.loads((folder / "outputs.json").read_text(encoding="utf-8"))["quality"]
        self.outputs = pd.read_parquet(folder / self.steps["classify.nli"]["table"])

    def load(self, step: str, kind: Any) -> tuple[Any, Any]:
        path = self.folder / self.steps[step]["checkpoint"]
        return AutoTokenizer.from_pretrained(path), kind.from_pretrained(path, dtype=torch.float32)


def measure_errors(run: Run, rows: int) -> dict[str, float]:
    errors = {"BLEU": 0.0, "METEOR": 0.0}
    for system, outputs in run.outputs.groupby("system"):
        texts, references = list(outputs.text), [list(theirs) for theirs in outputs.references]
        errors["BLEU"] = max(errors["BLEU"], abs(bleu(texts, references) - run.quality["BLEU"]["all"][system]))
        for text, theirs, got in zip(texts, references, outputs.of, strict=True):
            errors["METEOR"] = max(errors["METEOR"], abs(meteor(text, theirs) - got["METEOR"]))
    some, encoder = run.outputs[run.outputs.text != ""].head(rows), run.settings["bertscore"]
    scores = bert_scores(list(some.text), [list(r) for r in some.references], encoder["model"], encoder["layer"])
    errors["BERTScore"] = max(abs(want["score"] - got["BERTScore"]) for want, got in zip(scores, some.of, strict=True))
    return errors


@torch.no_grad()
def count_other_answers(run: Run, rows: int) -> int:
    kind = run.settings["critics"][0]
    step = f'module.critics.train.critic["{kind}"]'
    tokenizer, generator = run.load("train.generator", AutoModelForCausalLM)
    critic_tokenizer, critic = run.load(step, AutoModelForSequenceClassification)

    def spell(ids: list[int]) -> str:
        return str(tokenizer.decode(ids, skip_special_tokens=True)).split("\n")[0].rstrip("\ufffd").strip()

    def answer(prompt: str, data: str) -> str:
        ids: list[int] = []
        for _ in range(run.settings["max_tokens"]):
            top = generator(torch.tensor([tokenizer.encode(prompt) + ids])).logits[0, -1].log_softmax(0).topk(5)
            texts = [spell([*ids, token]) for token in top.indices.tolist()]
            logits = critic(**critic_tokenizer([data] * 5, texts, padding=True, return_tensors="pt")).logits
            verdicts = logits[:, 1] - logits[:, 0] if run.settings["log_odds"] else logits.log_softmax(1)[:, 1]
            weight = run.settings["weight"] * min(1, max(0, len(texts[0].split()) - 1) / 5)
            ids.append(int(top.indices[(top.values + weight * verdicts).argmax()]))
            if ids[-1] == tokenizer.eos_token_id or "\n" in tokenizer.decode(ids):
                break
        return spell(ids)

    guided = run.outputs[run.outputs.system == kind]
    changed_first = sorted(guided.itertuples(), key=lambda row: row.text == row.baseline["text"])
    return sum(answer(row.prompt, row.data) != row.text for row in changed_first[:rows])


def main() -> None:
    run, rows = Run(Path(sys.argv[1])), int(sys.argv[2]) if len(sys.argv) > 2 else 20
    errors, others = measure_errors(run, rows), count_other_answers(run, rows)
    print(f"largest errors: {errors}; guided answers that differ: {others} of {rows}")
    sys.exit(int(max(errors.values()) > TOLERANCE or others > 0))


if __name__ == "__main__":
    main()
