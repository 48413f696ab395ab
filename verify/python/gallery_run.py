"""What the references of the gallery share: a run of a spec, and the same model in transformers."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from published_tokenizer import load_tokenizer
from transformers import AutoModelForCausalLM

EXPERIMENTS = Path(__file__).resolve().parents[2] / "experiments"

Edit = Callable[[torch.Tensor], torch.Tensor | None]


@dataclass
class Run:
    """A spec with some variables set, some text replaced and some outputs added."""

    lmx: str
    spec: str
    variables: dict[str, str]
    replaced: dict[str, str] = field(default_factory=dict)
    added: dict[str, str] = field(default_factory=dict)
    scratch: Any = field(default_factory=tempfile.TemporaryDirectory)

    @property
    def folder(self) -> Path:
        return Path(self.scratch.name) / "results"

    def apply(self, **added: str) -> dict[str, Any]:
        """Returns the outputs. Those given here tell the reference which rows, folds and first values lmx drew."""
        text = (EXPERIMENTS / f"{self.spec}.hcl").read_text().replace('"data/', f'"{EXPERIMENTS}/data/')
        for old, new in self.replaced.items():
            text = text.replace(old, new)
        text += "".join(f'output "{name}" {{ value = {value} }}\n' for name, value in (self.added | added).items())
        spec = Path(self.scratch.name) / "spec.hcl"
        spec.write_text(text)
        settings = [f"--var={name}={value}" for name, value in self.variables.items()]
        subprocess.run(
            [self.lmx, "apply", spec, "--out", self.folder, *settings], check=True, stdout=subprocess.DEVNULL
        )
        outputs: dict[str, Any] = json.loads((self.folder / "outputs.json").read_text())
        return outputs


class Model:
    def __init__(self, source: str) -> None:
        self.tokenizer = load_tokenizer(source)
        self.net: Any = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, attn_implementation="eager")
        self.net.requires_grad_(False)
        base = self.net.base_model
        self.blocks = base.h if hasattr(base, "h") else base.layers

    def ids(self, text: str) -> list[int]:
        ids: list[int] = self.tokenizer(text).input_ids
        return ids

    def pair(self, prompt: str, continuation: str) -> tuple[list[int], int]:
        """The tokens of both, and the place of the first that has text of the continuation."""
        if not prompt:
            start = self.net.config.bos_token_id
            return [start, *self.tokenizer(continuation, add_special_tokens=False).input_ids], 1
        encoded = self.tokenizer(prompt + continuation, return_offsets_mapping=True)
        return encoded.input_ids, next(i for i, (_, end) in enumerate(encoded.offset_mapping) if end > len(prompt))

    def last_of(self, text: str, part: str) -> int:
        """The last token of the last occurrence of a part."""
        offsets = self.tokenizer(text, return_offsets_mapping=True).offset_mapping
        return max(i for i, (start, _) in enumerate(offsets) if start < text.rindex(part) + len(part))

    def logits(self, ids: list[int]) -> torch.Tensor:
        logits: torch.Tensor = self.net(torch.tensor([ids])).logits[0]
        return logits

    def residual(self, ids: list[int], layer: int) -> torch.Tensor:
        seen: list[torch.Tensor] = []
        with editing((self.blocks[layer], seen.append)):
            self.net.base_model(torch.tensor([ids]))
        return seen[0][0]

    def greedy(self, scores: Callable[[list[int]], torch.Tensor], count: int) -> list[int]:
        """Each next token is the best by the scores of the answer so far. An end token is left out."""
        ends = self.net.generation_config.eos_token_id
        answer: list[int] = []
        while len(answer) < count:
            token = int(scores(answer).argmax())
            if token in (ends if isinstance(ends, list) else [ends]):
                break
            answer.append(token)
        return answer

    def text(self, ids: list[int], stops: list[str]) -> str:
        text: str = self.tokenizer.decode(ids, skip_special_tokens=True)
        for stop in stops:
            text = text.partition(stop)[0]
        return text.strip()


@contextmanager
def editing(*outputs: tuple[Any, Edit], inputs: tuple[tuple[Any, Edit], ...] = ()) -> Iterator[None]:
    """Shows modules' outputs or inputs to functions, which return new ones or None."""
    with ExitStack() as stack:
        for module, edit in outputs:
            stack.callback(module.register_forward_hook(lambda _m, _i, x, edit=edit: edit(x)).remove)
        for module, edit in inputs:
            stack.callback(module.register_forward_pre_hook(lambda _m, x, edit=edit: edit(x[0])).remove)
        yield


def log_probs(logits: torch.Tensor, ids: list[int], first: int) -> torch.Tensor:
    """Of the tokens from the place first on."""
    return logits[first - 1 : len(ids) - 1].log_softmax(-1).gather(1, torch.tensor(ids[first:])[:, None])[:, 0]


def mean(values: list[Any]) -> float:
    return sum(float(value) for value in values) / len(values)
