"""Write autograd's gradient of a continuation's log-probability at every site, for runtime/attribution_test.go.

python make_attribution_fixtures.py
"""

import json
from pathlib import Path

import torch
from hooked_model import HEADED, HookedModel, Point
from make_reference import load
from safetensors.torch import save_file

TESTDATA = Path(__file__).parent.parent / "testdata"
MODELS = ["llama", "gpt2", "gpt-neox-v4", "gemma2", "bart"]
PROMPT, CONTINUATION = [9, 31, 4, 17], [52, 8, 23]
# The test makes the same edits, of the first layer at the continuation's tokens. Each vector is cos(0), cos(1)…
EDITS = [
    ("head", "multiply", 1.5),
    ("attention_out", "replace", 0.5),
    ("mlp_hidden", "add", 2.0),
    ("residual", "multiply", -2.0),
    ("residual", "project_out", 1.0),
]


def edited(x: torch.Tensor, action: str, scale: float) -> torch.Tensor:
    v = torch.arange(x.shape[-1]).cos()
    if action == "project_out":
        return x - scale * (x @ v)[..., None] * v / (v @ v)
    return {"multiply": scale * x, "replace": scale * v + 0 * x, "add": x + scale * v}[action]


def gradients(hooked: HookedModel, edit: bool) -> dict[str, torch.Tensor]:
    """A zero is added at each point, and its gradient is the activations'."""
    zeros: dict[Point, torch.Tensor] = {}

    def visit(point: Point, x: torch.Tensor) -> None:
        for site, action, scale in EDITS:
            if edit and point == Point(site, 0, False):
                x[-len(CONTINUATION) :] = edited(x[-len(CONTINUATION) :].clone(), action, scale)
        zeros[point] = torch.zeros_like(x, requires_grad=True)
        x += zeros[point]

    config = hooked.model.config
    prompt = [config.decoder_start_token_id] if config.is_encoder_decoder else PROMPT
    log_probs = hooked.logits(prompt + CONTINUATION, PROMPT, visit).log_softmax(-1)[len(prompt) - 1 : -1]
    found = torch.autograd.grad(log_probs[range(len(CONTINUATION)), CONTINUATION].sum(), list(zeros.values()))

    layers: dict[str, list[torch.Tensor]] = {}
    for point, gradient in zip(zeros, found, strict=True):
        if point.site == HEADED[0] and not point.encoder:
            gradient = gradient.transpose(0, 1).tril().transpose(0, 1)  # a token has no weight for a later one
        layers.setdefault(f"{'edited ' * edit}{'encoder ' * point.encoder}{point.site}", []).append(gradient)
    return {name: torch.stack(each, dim=1).contiguous() for name, each in layers.items()}


def main() -> None:
    (TESTDATA / "attribution").mkdir(exist_ok=True)
    for name in MODELS:
        hooked = HookedModel(load(str(TESTDATA / "models" / name), torch.float32))
        tensors = gradients(hooked, edit=False) | {"edited embedding": gradients(hooked, edit=True)["edited embedding"]}
        plan = {"Prompt": PROMPT, "Continuation": CONTINUATION}
        edits = [{"Site": site, "Action": action, "Scale": scale} for site, action, scale in EDITS]
        metadata = {"lmx_attribution_reference": "1", "plan": json.dumps(plan | {"Edits": edits})}
        save_file(tensors, TESTDATA / "attribution" / f"{name}.safetensors", metadata)


if __name__ == "__main__":
    main()
