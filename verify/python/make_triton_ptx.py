"""Compile Triton kernels to PTX, as test inputs for the simulator. No GPU is needed.

A simulator and a hand-written kernel can share one misreading of the ISA. PTX from another compiler cannot.

    python verify/python/make_triton_ptx.py verify/ptxsim/testdata/triton
"""

import argparse
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    B_IS_NK: tl.constexpr,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
) -> None:
    """c[m, n] = a[m, k] · b, where b is stored as [n, k] or as [k, n]."""
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in range(0, k, TILE_K):
        depth = start + tl.arange(0, TILE_K)
        left = tl.load(a + rows[:, None] * k + depth[None, :], (rows[:, None] < m) & (depth[None, :] < k), 0.0)
        offsets = columns[None, :] * k + depth[:, None] if B_IS_NK else depth[:, None] * n + columns[None, :]
        right = tl.load(b + offsets, (depth[:, None] < k) & (columns[None, :] < n), 0.0)
        total = tl.dot(left, right, total, input_precision="ieee")
    tl.store(c + rows[:, None] * n + columns[None, :], total, (rows[:, None] < m) & (columns[None, :] < n))


@triton.jit
def matmul_bulk(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
) -> None:
    """c[m, n] = a[m, k] · b[n, k]ᵀ, with bulk tensor copies and wgmma."""
    row, column = tl.program_id(0) * TILE_M, tl.program_id(1) * TILE_N
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in range(0, k, 64):
        total = tl.dot(a.load([row, start]), b.load([column, start]).T, total)
    rows, columns = row + tl.arange(0, TILE_M), column + tl.arange(0, TILE_N)
    tl.store(c + rows[:, None] * n + columns[None, :], total, (rows[:, None] < m) & (columns[None, :] < n))


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, n: tl.tensor, WIDTH: tl.constexpr) -> None:
    columns = tl.arange(0, WIDTH)
    at = tl.program_id(0) * n + columns
    row = tl.load(x + at, columns < n, -float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, weights / tl.sum(weights, 0), columns < n)


@triton.jit
def layer_norm(
    x: tl.tensor, scale: tl.tensor, bias: tl.tensor, y: tl.tensor, n: tl.tensor, epsilon: tl.tensor, WIDTH: tl.constexpr
) -> None:
    columns = tl.arange(0, WIDTH)
    inside = columns < n
    at = tl.program_id(0) * n + columns
    row = tl.load(x + at, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, 0) / n, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred, 0) / n + epsilon)
    tl.store(y + at, normal * tl.load(scale + columns, inside, 0.0) + tl.load(bias + columns, inside, 0.0), inside)


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    scale: tl.tensor,
    TILE_Q: tl.constexpr,
    TILE_K: tl.constexpr,
    HEAD: tl.constexpr,
) -> None:
    """Causal attention with an online softmax, over [heads, tokens, HEAD]."""
    rows = tl.program_id(0) * TILE_Q + tl.arange(0, TILE_Q)
    features = tl.program_id(1) * tokens * HEAD + tl.arange(0, HEAD)
    query = tl.load(q + rows[:, None] * HEAD + features[None, :], rows[:, None] < tokens, 0.0)
    peak = tl.full((TILE_Q,), -float("inf"), tl.float32)
    mass = tl.zeros((TILE_Q,), tl.float32)
    total = tl.zeros((TILE_Q, HEAD), tl.float32)
    for start in range(0, tl.minimum(tokens, (tl.program_id(0) + 1) * TILE_Q), TILE_K):
        keys = start + tl.arange(0, TILE_K)
        key = tl.load(k + keys[None, :] * HEAD + features[:, None], keys[None, :] < tokens, 0.0)
        value = tl.load(v + keys[:, None] * HEAD + features[None, :], keys[:, None] < tokens, 0.0)
        scores = tl.where(keys[None, :] <= rows[:, None], tl.dot(query, key) * scale, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        decay = tl.exp(peak - new_peak)
        mass = mass * decay + tl.sum(weights, 1)
        total = tl.dot(weights.to(value.dtype), value, total * decay[:, None])
        peak = new_peak
    tl.store(out + rows[:, None] * HEAD + features[None, :], total / mass[:, None], rows[:, None] < tokens)


@triton.jit
def argmax(x: tl.tensor, y: tl.tensor, n: tl.tensor, WIDTH: tl.constexpr) -> None:
    columns = tl.arange(0, WIDTH)
    row = tl.load(x + tl.program_id(0) * n + columns, columns < n, -float("inf"))
    tl.store(y + tl.program_id(0), tl.argmax(row, 0))


@triton.jit
def cumsum(x: tl.tensor, y: tl.tensor, n: tl.tensor, WIDTH: tl.constexpr) -> None:
    columns = tl.arange(0, WIDTH)
    at = tl.program_id(0) * n + columns
    tl.store(y + at, tl.cumsum(tl.load(x + at, columns < n, 0), 0), columns < n)


@triton.jit
def transpose(x: tl.tensor, y: tl.tensor, SIDE: tl.constexpr) -> None:
    at = tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    tl.store(y + at, tl.trans(tl.load(x + at)))


@triton.jit
def tally(x: tl.tensor, counts: tl.tensor, totals: tl.tensor, n: tl.tensor, WIDTH: tl.constexpr) -> None:
    """Counts the values by their low four bits, and keeps their sum and maximum, all with atomics."""
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    values = tl.load(x + at, at < n, 0)
    tl.atomic_add(counts + (values & 15), 1, at < n)
    tl.atomic_add(totals, tl.sum(values, 0))
    tl.atomic_max(totals + 1, tl.max(values, 0))


@triton.jit
def integers(x: tl.tensor, y: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr) -> None:
    """Writes one row of 64-bit results for each expression."""
    at = tl.arange(0, WIDTH)
    a, b = tl.load(x + at), tl.load(y + at)
    ua, ub = a.to(tl.uint32), b.to(tl.uint32)
    wide = a.to(tl.int64) * b
    results = (
        a // b,
        a % b,
        ua // ub,
        ua % ub,
        a // 7,
        ua % 1000,
        tl.umulhi(ua, ub),
        wide,
        wide // 1000003,
        wide >> (b & 63),
        a >> (b & 31),
        ua >> (ub & 31),
        a << (b & 31),
        (ua << 5) | (ua >> 27),
        (a >> 7) & 1023,
        (a << 9) >> 20,
        tl.minimum(a, b),
        tl.maximum(ua, ub),
        tl.abs(a),
        a.to(tl.int8),
        a.to(tl.int16) * b.to(tl.int16),
        tl.where((a < b) ^ (ua < ub), ~a, a - b),
    )
    for row in tl.static_range(len(results)):
        tl.store(out + row * WIDTH + at, results[row].to(tl.int64))


@triton.jit
def conversions(x: tl.tensor, y: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr) -> None:
    """Writes one row of f64 results for each expression."""
    at = tl.arange(0, WIDTH)
    a, i = tl.load(x + at), tl.load(y + at)
    results = (
        a.to(tl.float16),
        a.to(tl.bfloat16),
        a.to(tl.bfloat16, fp_downcast_rounding="rtz"),
        a.to(tl.int32),
        a.to(tl.int64),
        tl.floor(a),
        tl.ceil(a),
        i.to(tl.float32),
        i.to(tl.uint32).to(tl.float32),
        tl.sqrt_rn(tl.abs(a)),
        tl.div_rn(a, i.to(tl.float32)),
        a.to(tl.float16) * a.to(tl.float16),
        a.to(tl.bfloat16) + i.to(tl.int8).to(tl.bfloat16),
        tl.fma(a, a, -(i & 1023).to(tl.float32)),
    )
    for row in tl.static_range(len(results)):
        tl.store(out + row * WIDTH + at, results[row].to(tl.float64))


@dataclass
class Build:
    name: str
    kernel: Any
    types: str  # of the run-time parameters; ":16" promises a multiple of 16, as every pointer is
    constants: dict[str, int] = field(default_factory=dict)
    warps: int = 4
    stages: int = 3
    capability: int = 80


def matmul_build(dtype: str, layout: str, warps: int, stages: int, tile_k: int = 32) -> Build:
    tiles = {"B_IS_NK": layout == "nk", "TILE_M": 32, "TILE_N": 32, "TILE_K": tile_k}
    return Build(f"matmul_{dtype}_{layout}", matmul, f"*{dtype} *{dtype} *fp32 i32 i32:16 i32:16", tiles, warps, stages)


def bulk_build(dtype: str, tile_m: int, tile_n: int) -> Build:
    types = f"tensordesc<{dtype}[{tile_m},64]> tensordesc<{dtype}[{tile_n},64]> *fp32 i32 i32 i32"
    tiles = {"TILE_M": tile_m, "TILE_N": tile_n}
    return Build(f"matmul_bulk_{dtype}", matmul_bulk, types, tiles, warps=tile_m // 16, capability=90)


BUILDS = [
    matmul_build("bf16", "nk", warps=4, stages=3),
    matmul_build("bf16", "kn", warps=2, stages=4),
    matmul_build("fp16", "nk", warps=1, stages=2),
    matmul_build("fp16", "kn", warps=4, stages=3, tile_k=16),
    matmul_build("fp32", "kn", warps=8, stages=2, tile_k=16),
    bulk_build("bf16", 64, 32),
    bulk_build("fp16", 128, 16),
    Build("softmax", softmax, "*fp32 *fp32 i32", {"WIDTH": 512}),
    Build("layer_norm", layer_norm, "*bf16 *fp32 *fp32 *fp32 i32:16 fp32", {"WIDTH": 512}, warps=2),
    Build(
        "attention", attention, "*bf16 *bf16 *bf16 *fp32 i32 fp32", {"TILE_Q": 32, "TILE_K": 32, "HEAD": 32}, warps=2
    ),
    Build("argmax", argmax, "*fp32 *i32 i32", {"WIDTH": 512}),
    Build("cumsum", cumsum, "*i32 *i32 i32", {"WIDTH": 512}),
    Build("transpose", transpose, "*i16 *i16", {"SIDE": 32}),
    Build("tally", tally, "*i32 *i32 *i32 i32", {"WIDTH": 128}),
    Build("integers", integers, "*i32 *i32 *i64", {"WIDTH": 256}, warps=8),
    Build("conversions", conversions, "*fp32 *i32 *fp64", {"WIDTH": 256}),
]


def compile_ptx(build: Build) -> str:
    types = build.types.split()
    names = [name for name in build.kernel.arg_names if name not in build.constants]
    signature = {name: kind.removesuffix(":16") for name, kind in zip(names, types, strict=True)}
    signature |= dict.fromkeys(build.constants, "constexpr")
    aligned = {(i,): [["tt.divisibility", 16]] for i, kind in enumerate(types) if kind[0] == "*" or ":" in kind}
    compiled = triton.compile(
        ASTSource(build.kernel, signature, build.constants, aligned),
        target=GPUTarget("cuda", build.capability, 32),
        options={"num_warps": build.warps, "num_stages": build.stages},
    )
    return (
        f"// Generated by make_triton_ptx.py with Triton {triton.__version__}. Do not edit.\n"
        f"// entry {compiled.metadata.name}, threads {32 * build.warps}, shared {compiled.metadata.shared}\n"
        + without_debug_information(compiled.asm["ptx"])
    )


def without_debug_information(ptx: str) -> str:
    code = re.split(r"^\s*\.(?:file|section)\s", ptx, maxsplit=1, flags=re.MULTILINE)[0]
    lines = (line.split("//")[0].rstrip() for line in code.splitlines())
    return "".join(f"{line}\n" for line in lines if line and not re.match(r"\s*\.loc\s|\$L__(tmp|func_)", line))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for build in BUILDS:
        (folder / f"{build.name}.ptx").write_text(compile_ptx(build))


if __name__ == "__main__":
    main()
