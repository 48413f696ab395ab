"""Write small autoencoders in each published layout, and what their own libraries make of three vectors.

    python verify/python/make_sae_fixtures.py dsl/testdata/autoencoders

They have random weights, and the width of the tiny GPT-2. It needs sae-lens and eai-sparsify.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from sae_lens import SAE
from sae_lens.loading import pretrained_sae_loaders as loaders
from sae_lens.registry import get_sae_class
from sae_lens.saes.sae import SAEMetadata
from safetensors.torch import save_file
from sparsify import SparseCoder, SparseCoderConfig

WIDTH, LATENTS = 32, 8
TRANSCODER = {"hook_name": "blocks.1.ln2.hook_normalized", "hook_name_out": "blocks.1.hook_mlp_out"}
OUTPUT = {"d_out": WIDTH, "apply_b_dec_to_input": False}
# For each folder: the architecture, its settings, its hooks, and lmx's site.
SAE_LENS: dict[str, tuple[str, dict[str, Any], dict[str, str], str]] = {
    "standard": ("standard", {}, {"hook_name": "blocks.1.hook_resid_pre"}, "block_input"),
    "unshifted": (
        "standard",
        {"apply_b_dec_to_input": False},
        {"hook_name": "blocks.1.hook_resid_mid"},
        "residual_mid",
    ),
    "constant_norm": (
        "standard",
        {"normalize_activations": "constant_norm_rescale"},
        {"hook_name": "blocks.1.hook_attn_out"},
        "attention_out",
    ),
    "layer_norm": ("topk", {"k": 3, "normalize_activations": "layer_norm"}, {}, "residual"),
    "topk": ("topk", {"k": 3}, {"hook_name": "blocks.1.hook_mlp_out"}, "mlp_out"),
    "topk_by_norm": ("topk", {"k": 3, "rescale_acts_by_decoder_norm": True}, {}, "residual"),
    "abstopk": ("abstopk", {"k": 3}, {}, "residual"),
    "jumprelu": ("jumprelu", {}, {"hook_name": "blocks.1.attn.hook_z"}, "head"),
    "gated": ("gated", {}, {}, "residual"),
    "transcoder": ("transcoder", OUTPUT, TRANSCODER, "mlp_input_normalized"),
    "topk_skip_transcoder": ("topk_skip_transcoder", OUTPUT | {"k": 3}, TRANSCODER, "mlp_input_normalized"),
    "jumprelu_transcoder": ("jumprelu_transcoder", OUTPUT, TRANSCODER, "mlp_input_normalized"),
}


def randomized(coder: Any) -> Any:
    for name, parameter in coder.requires_grad_(False).named_parameters():
        parameter.copy_(torch.rand_like(parameter) if name == "threshold" else torch.randn_like(parameter) / 4)
    return coder


def expected(site: str, latents: torch.Tensor, output: torch.Tensor) -> dict[str, Any]:
    def listed(t: torch.Tensor) -> list[float]:
        return [round(value, 6) for value in t.flatten().tolist()]

    return {"site": site, "latents": listed(latents), "output": listed(output)}


def by_sae_lens(coder: Any, site: str, x: torch.Tensor) -> dict[str, Any]:
    return expected(site, coder.encode(x), coder(x))


def sae_lens_cases(root: Path, x: torch.Tensor) -> dict[str, Any]:
    cases = {}
    for folder, (architecture, settings, hooks, site) in SAE_LENS.items():
        kind, config = get_sae_class(architecture)
        metadata = SAEMetadata(model_name="gpt2-small", **(hooks or {"hook_name": "blocks.1.hook_resid_post"}))
        randomized(kind(config(d_in=WIDTH, d_sae=LATENTS, metadata=metadata, **settings))).save_model(root / folder)
        cases[folder] = by_sae_lens(SAE.load_from_disk(root / folder), site, x)
    return cases


def gemma_scope_cases(root: Path, x: torch.Tensor) -> dict[str, Any]:
    """SAELens's loaders read these, from the folder in place of the Hub."""

    def download(repo_id: str, filename: str, subfolder: str = "", **_: Any) -> str:
        return str(root / repo_id / subfolder / filename)

    def load(loader: Any, repository: str, folder: str, site: str) -> dict[str, Any]:
        shapes = {"W_enc": [WIDTH, LATENTS], "W_dec": [LATENTS, WIDTH], "w_enc": [WIDTH, LATENTS]}
        shapes |= {"w_dec": [LATENTS, WIDTH]}
        with (
            patch.object(loaders, "hf_hub_download", download),
            patch.object(loaders, "get_safetensors_tensor_shapes", lambda *_: shapes),
        ):
            config, state, _ = loader(repository, folder, cfg_overrides={"d_in": WIDTH, "d_sae": LATENTS})
        coder = SAE.from_dict(loaders.handle_config_defaulting(config))
        coder.load_state_dict(state)
        return {f"{repository}/{folder}": by_sae_lens(coder, site, x)}

    weights = {"w_enc": (WIDTH, LATENTS), "w_dec": (LATENTS, WIDTH), "b_enc": (LATENTS,), "b_dec": (WIDTH,)}
    tensors = {name: torch.randn(shape) / 4 for name, shape in weights.items()} | {"threshold": torch.rand(LATENTS)}
    first, second = ("gemma-scope-2b-pt-mlp", "layer_1/width_16k/l0_7"), ("gemma-scope-2-1b-pt", "resid_post/layer_1")
    for place in (first, second):
        root.joinpath(*place).mkdir(parents=True)
    np.savez(root.joinpath(*first, "params.npz"), **{k.replace("w_", "W_"): t.numpy() for k, t in tensors.items()})
    save_file(tensors, root.joinpath(*second, "params.safetensors"))
    hook = "model.layers.1.output"
    settings = {"architecture": "jump_relu", "model_name": "google/gemma-3-1b-pt", "hf_hook_point_in": hook}
    root.joinpath(*second, "config.json").write_text(json.dumps(settings | {"hf_hook_point_out": hook}))
    return load(loaders.gemma_2_sae_huggingface_loader, *first, "mlp_out") | load(
        loaders.gemma_3_sae_huggingface_loader, *second, "residual"
    )


def sparsify_cases(root: Path, x: torch.Tensor) -> dict[str, Any]:
    cases = {}
    kinds: list[tuple[str, dict[str, Any], str]] = [
        ("sparsify/h.1", {}, "residual"),
        ("sparsify/h.1.attn", {"activation": "groupmax"}, "attention_out"),
        ("sparsify/h.1.mlp", {"transcode": True, "skip_connection": True}, "mlp_input"),
    ]
    for folder, settings, site in kinds:
        coder = randomized(SparseCoder(WIDTH, SparseCoderConfig(num_latents=LATENTS, k=2, **settings)))
        coder.save_to_disk(root / folder)
        out = coder(x)
        cases[folder] = expected(
            site, torch.zeros(3, LATENTS).scatter(1, out.latent_indices, out.latent_acts), out.sae_out
        )
    return cases


def main() -> None:
    root = Path(sys.argv[1])
    shutil.rmtree(root, ignore_errors=True)
    torch.manual_seed(0)
    x = (torch.randn(3, WIDTH) * 128).round() / 64 + 1
    cases = sae_lens_cases(root, x) | gemma_scope_cases(root, x) | sparsify_cases(root, x)
    (root / "expected.json").write_text(json.dumps({"x": x.tolist(), "cases": cases}, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
