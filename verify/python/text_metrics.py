"""BLEU, METEOR and BERTScore from their usual libraries, with the settings that lmx follows."""

from itertools import zip_longest

import bert_score
import sacrebleu
from nltk.stem.snowball import SnowballStemmer
from nltk.translate.meteor_score import meteor_score
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a


class NoSynonyms:
    """In WordNet's place, turns METEOR's third stage off."""

    def synsets(self, word: str) -> list[object]:
        return []


def bleu(texts: list[str], references: list[list[str]]) -> float:
    return float(sacrebleu.corpus_bleu(texts, [list(stream) for stream in zip_longest(*references)]).score)


def meteor(text: str, references: list[str]) -> float:
    words, *theirs = (Tokenizer13a()(t.lower().rstrip()).split() for t in [text, *references])
    return float(meteor_score(theirs, words, stemmer=SnowballStemmer("english"), wordnet=NoSynonyms()))


def bert_scores(texts: list[str], references: list[list[str]], model: str, layer: int) -> list[dict[str, float]]:
    """One text a batch, since bert-score's padding counts as a cosine of 0."""
    scorer = bert_score.BERTScorer(model_type=model, num_layers=layer + 1)
    scorer._model.float()
    scorer._tokenizer.model_max_length = 512  # one that is unset overflows
    columns = (scores.tolist() for scores in scorer.score(texts, references, batch_size=1))
    return [{"precision": p, "recall": r, "score": f} for p, r, f in zip(*columns, strict=True)]
