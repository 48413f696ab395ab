"""Run baked checkpoints in transformers, for the runtime's tests.

python run_baked.py FOLDER... < input_ids.safetensors > logits.safetensors

The logits are named after the folders. A weight that transformers misses or does not expect is an error.
"""

import sys
from pathlib import Path

import torch
import transformers
from safetensors.torch import load, save


@torch.no_grad()
def main() -> None:
    transformers.logging.disable_progress_bar()
    input_ids = load(sys.stdin.buffer.read())["input_ids"]
    logits = {}
    for folder in map(Path, sys.argv[1:]):
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
        )
        if any(report.values()):
            sys.exit(f"{folder}: {report}")
        if (folder / "tokenizer.json").exists():
            transformers.AutoTokenizer.from_pretrained(folder)
        logits[folder.name] = model(input_ids).logits[0]
    sys.stdout.buffer.write(save(logits))


if __name__ == "__main__":
    main()
