"""Run trained checkpoints in transformers, and their adapters in PEFT, for the runtime's tests.

python run_trained.py < runs.json > logits.safetensors

Each run has a Name, its Trained folder, the Base model, and the model's Inputs. The logits are named after the runs,
with " in PEFT" for adapters. A weight that transformers misses or does not expect is an error.
"""

import json
import sys
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from safetensors.torch import save


def auto_class(config: Any) -> Any:
    if config.architectures[0].endswith("ForSequenceClassification"):
        return transformers.AutoModelForSequenceClassification
    return transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM


@torch.no_grad()
def main() -> None:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    logits = {}
    for run in json.load(sys.stdin):
        folder = Path(run["Trained"])
        config = transformers.AutoConfig.from_pretrained(folder)
        inputs = {name: torch.tensor([ids]) for name, ids in run["Inputs"].items()}
        model, report = auto_class(config).from_pretrained(
            folder, attn_implementation="eager", output_loading_info=True
        )
        if any(report.values()) or model.dtype != torch.float32:
            sys.exit(f"{run['Name']}: {model.dtype}, {report}")
        if (folder / "tokenizer.json").exists():
            transformers.AutoTokenizer.from_pretrained(folder)
        logits[run["Name"]] = model(**inputs).logits[0]
        if (folder / "adapter").exists():
            base = auto_class(config).from_pretrained(run["Base"], config=config, attn_implementation="eager")
            adapted = peft.PeftModel.from_pretrained(base, folder / "adapter").eval()
            logits[run["Name"] + " in PEFT"] = adapted(**inputs).logits[0]
    sys.stdout.buffer.write(save(logits))


if __name__ == "__main__":
    main()
