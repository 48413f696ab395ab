"""What lmx's narrow precisions do to a model, in PyTorch. docs/guides/precision.md defines them."""

from typing import Any

import torch
import transformers

BLOCK = 32
MAGNITUDES = torch.tensor([6.0, 19, 33, 47, 63, 81, 102, 127])
BLOCK_SCALES = torch.tensor([2.0**power * (1 + part / 16) for power in range(-15, 1) for part in range(16)])
SENSITIVE = ("lm_head", "down_proj", "mlp.c_proj")


def in_blocks(x: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.pad(x, (0, -x.shape[-1] % BLOCK)).unflatten(-1, (-1, BLOCK))


def nearest_int4(blocks: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """A weight that is halfway between two magnitudes takes the larger."""
    codes = torch.bucketize(
        (blocks.abs() * (1 / scales)).contiguous(), (MAGNITUDES[:-1] + MAGNITUDES[1:]) / 2, right=True
    )
    return torch.copysign(MAGNITUDES[codes] * scales, blocks)


def round_weights(weight: torch.Tensor, bits: int, blocked: bool) -> torch.Tensor:
    """The last axis is the inputs."""
    scale = weight.abs().amax(-1, keepdim=True) / 127
    steps, width = (weight / scale).nan_to_num(), weight.shape[-1]
    if not blocked:
        return steps.round() * scale
    blocks = in_blocks(steps)
    fitting = torch.searchsorted(BLOCK_SCALES, blocks.abs().amax(-1, keepdim=True) / 127)
    if bits == 8:
        blocks = (blocks / BLOCK_SCALES[fitting]).round() * BLOCK_SCALES[fitting]
    else:
        tried = torch.stack([nearest_int4(blocks, BLOCK_SCALES[(fitting + by).clamp(0, 255)]) for by in range(-4, 8)])
        errors = ((tried - blocks) ** 2 * in_blocks(torch.ones(width))).sum(-1, keepdim=True)
        blocks = tried.take_along_dim(errors.argmin(0, keepdim=True), 0)[0]
    return blocks.flatten(-2)[..., :width] * scale


def round_inputs(_: Any, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
    blocks = in_blocks(inputs[0].float())
    step = blocks.abs().amax(-1, keepdim=True) / 127
    return ((blocks / step).nan_to_num().round() * step).flatten(-2)[..., : inputs[0].shape[-1]].to(inputs[0].dtype)


@torch.no_grad()
def narrow(model: Any, precision: str, experts: bool) -> None:
    """The precision is int8, int4 or int8-activations. The last is for models without experts."""
    for path, module in model.named_modules():
        transposed = isinstance(module, transformers.Conv1D)
        matrices = {path: module.weight} if transposed or isinstance(module, torch.nn.Linear) else {}
        if matrices and precision == "int8-activations":
            module.register_forward_pre_hook(round_inputs)
        if experts and type(module).__name__.endswith("Experts"):
            matrices, transposed = {"up": module.gate_up_proj, "down_proj": module.down_proj}, module.is_transposed
        for name, matrix in matrices.items():
            by_output = matrix.mT if transposed else matrix
            bits = 4 if precision == "int4" and not name.endswith(SENSITIVE) else 8
            by_output.copy_(round_weights(by_output.float(), bits, bits == 4 or precision == "int8-activations"))
