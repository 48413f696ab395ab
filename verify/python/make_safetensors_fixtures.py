"""Write the file that the safetensors package is tested on, with the format's own library."""

from pathlib import Path

import torch
from safetensors.torch import save_file

TESTDATA = Path(__file__).resolve().parents[2] / "safetensors/testdata"

# The Go test repeats these. Every type holds its values exactly.
FLOATS = [[0.0, 1.0, -2.5], [2.0**-20, 49152.0, float("inf")]]
SIGNED = [0, -128, 127]
UNSIGNED = [0, 1, 255]


def main() -> None:
    tensors = {
        "bool": torch.tensor([True, False]),
        "scalar": torch.tensor(7.0),
        "empty": torch.zeros(0, 3),
        "float8_e4m3fn": torch.ones(2).to(torch.float8_e4m3fn),
    }
    for values, dtypes in [
        (FLOATS, ["float64", "float32", "float16", "bfloat16"]),
        (SIGNED, ["int64", "int32", "int16", "int8"]),
        (UNSIGNED, ["uint32", "uint16", "uint8"]),
    ]:
        tensors |= {dtype: torch.tensor(values, dtype=getattr(torch, dtype)) for dtype in dtypes}
    TESTDATA.mkdir(exist_ok=True)
    save_file(tensors, TESTDATA / "python.safetensors", metadata={"format": "pt"})


if __name__ == "__main__":
    main()
