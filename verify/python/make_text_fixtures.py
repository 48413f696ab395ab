"""Write the expected values of BLEU, METEOR and BERTScore, from sacreBLEU, NLTK and bert-score.

python verify/python/make_text_fixtures.py
"""

import json
import random
import shutil
import tempfile
from pathlib import Path

from make_statistics_fixtures import Case, write
from text_metrics import bert_scores, bleu, meteor

MODELS = Path(__file__).resolve().parents[1] / "testdata" / "models"
WORDS = """The the airport Airports serves served serving city cities of is a as runs running 1,000 3.5 1990-91 U.S.
    it's (new) "old" A&amp;B &lt;x&gt; well-known end. end, and/or 50% Café 東京 <skipped> .5 5. a,b"""
SEPARATORS = [" "] * 12 + ["  ", "\n", "-\n", "\u00a0", "\t"]


def corpus_case(rng: random.Random, rows: int, length: int, kept: float) -> Case:
    """Texts that differ from their references in a share of their words."""
    words = WORDS.split()

    def vary(base: list[str]) -> str:
        chosen = [w if rng.random() < kept else rng.choice(words) for w in base if rng.random() < 0.9]
        return "".join(word + rng.choice(SEPARATORS) for word in chosen)

    bases = [rng.choices(words, k=rng.randint(0, length)) for _ in range(rows)]
    texts = [vary(base) for base in bases]
    references = [[vary(base) + "x" for _ in range(rng.randint(1, 3))] for base in bases]
    scores = [meteor(text, theirs) for text, theirs in zip(texts, references, strict=True)]
    return {"texts": texts, "references": references, "bleu": bleu(texts, references), "meteor": scores}


def bertscore_cases() -> list[Case]:
    """The tiny models' tokenizers must be told which tokens bert-score leaves out."""
    texts = ["The cat sat on the mat.", " a dog ", "Same words.", "Café 東京"]
    references = [["A cat is on a mat.", "The mat"], ["What is the capital of Peru?"], ["Same words."], ["x", "Café"]]
    cases: list[Case] = []
    for name, layer in [("bart-classifier", 0), ("deberta-v3", 0), ("deberta-v3", 1)]:
        with tempfile.TemporaryDirectory(prefix="encoder") as folder:
            shutil.copytree(MODELS / name, folder, dirs_exist_ok=True)
            settings = Path(folder) / "tokenizer_config.json"
            special = {"cls_token": "<s>", "sep_token": "</s>"}
            settings.write_text(json.dumps(json.loads(settings.read_text()) | special))
            scores = bert_scores(texts, references, folder, layer)
        for text, theirs, score in zip(texts, references, scores, strict=True):
            cases.append({"model": name, "layer": layer, "text": text, "references": theirs, "want": score})
    return cases


def main() -> None:
    rng = random.Random(0)
    shapes = [(25, 14, 0.8), (6, 14, 0.5), (3, 8, 0.3), (1, 12, 0.4), (2, 2, 1), (1, 0, 1), (4, 5, 0)]
    write("metric", "texts.json", [corpus_case(rng, *shape) for shape in shapes])
    write("metric", "bertscore.json", bertscore_cases())


if __name__ == "__main__":
    main()
