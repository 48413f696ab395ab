"""llama.cpp as a peer, through the build that llama-cpp-python compiles for this processor."""

import ctypes
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
import torch

QUIET = llama_cpp.llama_log_callback(lambda *_: None)


def write_gguf(model: Any, path: Path, dtype: str) -> None:
    """Store a Llama's matrices in f16 or bf16, with no vocabulary."""
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight, stored = parameter.detach(), names.get_name(name, try_suffixes=(".weight",))
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours, where transformers rotates a head's two halves.
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        if weight.dim() == 1:
            writer.add_tensor(stored, weight.float().numpy())
        elif dtype == "f16":
            writer.add_tensor(stored, weight.half().numpy())
        else:
            bits = weight.bfloat16().view(torch.uint8).numpy()
            writer.add_tensor(stored, bits, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(source: Path, kind: str, threads: int) -> Path:
    """Write a GGUF file again in a type such as Q8_0, as llama-quantize does."""
    llama_cpp.llama_log_set(QUIET, None)
    settings, path = llama_cpp.llama_model_quantize_default_params(), source.with_name(kind)
    settings.ftype, settings.nthread = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}"), threads
    if not path.exists() and llama_cpp.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(settings)):
        raise RuntimeError(f"llama.cpp could not quantize to {kind}")
    return path


class Peer:
    """One GGUF file, with flash attention on or off."""

    def __init__(self, path: Path, vocabulary: int, threads: int, flash: bool) -> None:
        llama_cpp.llama_log_set(QUIET, None)
        self.vocabulary, self.threads, self.flash = vocabulary, threads, flash
        self.model = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
        if not self.model:
            raise ValueError(f"llama.cpp could not load {path}")

    @contextmanager
    def context(self, streams: int, length: int) -> Iterator[Any]:
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx, settings.n_seq_max, settings.flash_attn_type = streams * length, streams, int(self.flash)
        settings.n_threads = settings.n_threads_batch = self.threads
        context = llama_cpp.llama_init_from_model(self.model, settings)
        yield context
        llama_cpp.llama_free(context)

    def step(self, context: Any, ids: list[list[int]], start: int, every: bool = False) -> Any:
        """Add as many tokens to each stream, and return the logits of each one's last, or of every one."""
        batch = llama_cpp.llama_batch_init(len(ids) * len(ids[0]), 0, 1)
        for stream, tokens in enumerate(ids):
            for offset, token in enumerate(tokens):
                i, batch.n_tokens = batch.n_tokens, batch.n_tokens + 1
                batch.token[i], batch.pos[i] = token, start + offset
                batch.logits[i] = every or offset == len(tokens) - 1
                batch.n_seq_id[i], batch.seq_id[i][0] = 1, stream
        if llama_cpp.llama_decode(context, batch):
            raise RuntimeError("llama.cpp could not decode")
        llama_cpp.llama_batch_free(batch)
        rows = len(ids) * (len(ids[0]) if every else 1)
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(context), (rows, self.vocabulary))

    def logits(self, ids: list[int]) -> Any:
        """One row for each token."""
        with self.context(1, len(ids)) as context:
            return self.step(context, [ids], 0, every=True).copy()

    def seconds(self, prompts: list[list[int]], new_tokens: int) -> float:
        """The time to continue the prompts greedily, in a context that has already run once."""
        with self.context(len(prompts), len(prompts[0]) + new_tokens) as context:
            self.step(context, [[0]], 0)
            llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
            began, ids, start = time.perf_counter(), prompts, 0
            for _ in range(new_tokens):
                ids, start = self.step(context, ids, start).argmax(-1, keepdims=True).tolist(), start + len(ids[0])
            return time.perf_counter() - began
