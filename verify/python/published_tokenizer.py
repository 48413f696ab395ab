"""Load a checkpoint's tokenizer as lmx does."""

from typing import Any

from transformers import AutoTokenizer, PreTrainedTokenizerFast
from transformers.utils import cached_file


def load_tokenizer(source: str, revision: str | None = None) -> Any:
    """Follows tokenizer.json where there is one. AutoTokenizer may replace its pipeline, and so give other ids."""
    revision = revision or "main"
    has_file = cached_file(source, "tokenizer.json", revision=revision, _raise_exceptions_for_missing_entries=False)
    loader: Any = PreTrainedTokenizerFast if has_file else AutoTokenizer
    return loader.from_pretrained(source, revision=revision)
