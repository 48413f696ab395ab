"""lmx's sites, found in transformers' models with PyTorch's forward hooks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple
from unittest import mock

import torch

SITES = [
    "embedding", "attention_weights", "head", "attention_out", "residual_mid",
    "mlp_hidden", "mlp_out", "residual", "final_norm",
]  # fmt: skip
HEADED = ["attention_weights", "head"]
ONCE = ["embedding", "final_norm"]


class Point(NamedTuple):
    site: str
    layer: int
    encoder: bool


# A visitor may change activations in place. They are [tokens, heads, width], with one head at most sites.
Visitor = Callable[[Point, torch.Tensor], None]


@dataclass
class Layout:
    """The names of a stack's modules; all but the first two are within a block."""

    blocks: str
    final_norm: str | None
    attention: str
    out: str
    down: str
    reads_mid: str | None  # its input is the stream after attention; a parallel block has none
    attention_norm: str | None = None  # on the sublayer's output
    mlp_norm: str | None = None


# The decoder or only stack, then any encoder.
LAYOUTS = {
    "llama": [
        Layout(
            "model.layers", "model.norm", "self_attn", "self_attn.o_proj", "mlp.down_proj", "post_attention_layernorm"
        )
    ],
    "gemma2": [
        Layout(
            "model.layers", "model.norm", "self_attn", "self_attn.o_proj", "mlp.down_proj",
            "pre_feedforward_layernorm", "post_attention_layernorm", "post_feedforward_layernorm",
        )
    ],
    "gpt2": [Layout("transformer.h", "transformer.ln_f", "attn", "attn.c_proj", "mlp.c_proj", "ln_2")],
    "gpt_neox": [
        Layout(
            "gpt_neox.layers", "gpt_neox.final_layer_norm", "attention", "attention.dense", "mlp.dense_4h_to_h", None
        )
    ],
    "bert": [
        Layout("bert.encoder.layer", None, "attention.self", "attention.output.dense", "output.dense", "intermediate")
    ],
    "bart": [
        Layout(f"model.{stack}.layers", None, "self_attn", "self_attn.out_proj", "fc2", "fc1")
        for stack in ["decoder", "encoder"]
    ],
    "t5": [
        Layout(
            f"{stack}.block", f"{stack}.final_layer_norm", "layer.0.SelfAttention", "layer.0.SelfAttention.o",
            f"layer.{mlp}.DenseReluDense.wo", f"layer.{mlp}",
        )
        for stack, mlp in [("decoder", 2), ("encoder", 1)]
    ],
}  # fmt: skip


class HookedModel:
    """A model with eager attention, run on one sequence at a time."""

    def __init__(self, model: Any) -> None:
        self.model, self.layouts = model, LAYOUTS[model.config.model_type]
        self.heads: int = model.config.num_attention_heads
        self.visitor: Visitor = lambda point, x: None
        self.attending: Point | None = None
        for encoder, layout in enumerate(self.layouts):
            blocks = model.get_submodule(layout.blocks)
            self.before(blocks[0], Point("embedding", 0, bool(encoder)))
            for layer, block in enumerate(blocks):
                self.hook_block(block, layout, layer, bool(encoder))
            last = model.get_submodule(layout.final_norm) if layout.final_norm else blocks[-1]
            self.after(last, Point("final_norm", 0, bool(encoder)))

    def hook_block(self, block: Any, layout: Layout, layer: int, encoder: bool) -> None:
        def at(site: str) -> Point:
            return Point(site, layer, encoder)

        module = block.get_submodule
        module(layout.attention).register_forward_pre_hook(lambda *_: setattr(self, "attending", at(HEADED[0])))
        module(layout.attention).register_forward_hook(lambda *_: setattr(self, "attending", None))
        self.before(module(layout.out), at("head"))
        self.after(module(layout.attention_norm or layout.out), at("attention_out"))
        if layout.reads_mid:
            # The block keeps this very tensor as its residual, so a change in place reaches that too.
            self.before(module(layout.reads_mid), at("residual_mid"))
        else:
            self.hook_parallel_stream(block, module(layout.out), at("residual_mid"))
        self.before(module(layout.down), at("mlp_hidden"))
        self.after(module(layout.mlp_norm or layout.down), at("mlp_out"))
        self.after(block, at("residual"))

    def hook_parallel_stream(self, block: Any, out: Any, point: Point) -> None:
        inputs: list[torch.Tensor] = []

        def through_stream(_module: Any, _args: Any, output: torch.Tensor) -> torch.Tensor:
            if not inputs:  # the lens calls the projection on its own
                return output
            stream = inputs[-1] + output
            self.visit(point, stream)
            return stream - inputs.pop()

        block.register_forward_pre_hook(lambda _, args: inputs.append(args[0]))
        out.register_forward_hook(through_stream)

    def before(self, module: Any, point: Point) -> None:
        module.register_forward_pre_hook(lambda _, args: self.visit(point, args[0]))

    def after(self, module: Any, point: Point) -> None:
        module.register_forward_hook(lambda _, __, out: self.visit(point, out[0] if isinstance(out, tuple) else out))

    def visit(self, point: Point, x: torch.Tensor) -> None:
        self.visitor(point, x[0].unflatten(-1, (self.heads if point.site == "head" else 1, -1)))

    @contextmanager
    def visited_by(self, visitor: Visitor) -> Iterator[None]:
        softmax = torch.nn.functional.softmax

        def visited_softmax(*args: Any, **kwargs: Any) -> torch.Tensor:
            weights = softmax(*args, **kwargs).clone()  # autograd needs the original
            if self.attending:
                visitor(self.attending, weights[0].transpose(0, 1))
            return weights

        self.visitor = visitor
        with mock.patch("torch.nn.functional.softmax", visited_softmax):
            yield

    def logits(self, ids: list[int], source: list[int], visitor: Visitor) -> torch.Tensor:
        """The source is for the encoder of an encoder-decoder."""
        inputs = {"input_ids": ids}
        if self.model.config.is_encoder_decoder:
            inputs = {"input_ids": source, "decoder_input_ids": ids}
        with self.visited_by(visitor):
            return self.model(**{name: torch.tensor([row]) for name, row in inputs.items()}, use_cache=False).logits[0]

    def capture(self, ids: list[int], source: list[int]) -> dict[Point, torch.Tensor]:
        seen: dict[Point, torch.Tensor] = {}
        self.logits(ids, source, lambda point, x: seen.update({point: x.clone()}))
        return seen

    def lens(self, point: Point, x: torch.Tensor) -> torch.Tensor:
        """The log-probabilities [heads, vocabulary] that one token's activations [heads, width] give on their own."""
        self.visitor = lambda point, x: None
        layout, config = self.layouts[0], self.model.config
        module = self.model.get_submodule(layout.blocks)[point.layer].get_submodule
        x, norm = x[None], None
        if point.site == "head":
            alone = torch.block_diag(*x[0])[None]
            x, norm = module(layout.out)(alone) - module(layout.out)(0 * alone), layout.attention_norm
        elif point.site == "mlp_hidden":
            x, norm = module(layout.down)(x), layout.mlp_norm
        if norm:
            x = module(norm)(x)
        if point.site != "final_norm":
            x = self.model.get_submodule(layout.final_norm)(x)
        if getattr(config, "scale_decoder_outputs", False):
            x = x * config.d_model**-0.5
        logits = self.model.get_output_embeddings()(x[0])
        if cap := getattr(config, "final_logit_softcapping", None):
            logits = cap * torch.tanh(logits / cap)
        return logits.log_softmax(-1)
