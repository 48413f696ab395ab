"""Measure the KL from the exact model of lmx's narrow precisions and of llama.cpp's, on the same tokens.

    python check_precision.py --lmx bin/lmx --model HuggingFaceTB/SmolLM2-1.7B-Instruct --text wiki.test.raw

The model must be a Llama. llama.cpp is compared with transformers in f32, and lmx with its own exact path.
"""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

import llama_peer
import torch
import transformers

WINDOW = 512  # as in lmx verify
MODES = {
    "Q8_0": ["--weights int8 --activations int8", "--weights int8"],
    "Q4_K_M": ["--weights int4", "--weights int4 --activations int8"],
}


def lmx_divergence(args: argparse.Namespace, text: Path, flags: str) -> tuple[float, float]:
    command = [args.lmx, "verify", "--device", "cpu", "--model", args.model, "--text", str(text)]
    command += ["--tokens", str(args.tokens), *flags.split()]
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    kl, same = re.findall(r"(?:KL from exact|same likeliest): ([-+.\de]+)", report)
    return float(kl), float(same) / 100


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lmx", default="lmx")
    parser.add_argument("--model", required=True)
    parser.add_argument("--text", required=True, type=Path)
    parser.add_argument("--tokens", type=int, default=2048)
    args = parser.parse_args()

    threads = os.cpu_count() or 1
    lines = [line.strip() for line in args.text.read_text().splitlines() if line.strip()]
    text = "\n".join(lines)[: 32 * args.tokens]
    ids = transformers.AutoTokenizer.from_pretrained(args.model)(text).input_ids[: args.tokens]
    windows = [ids[first : first + WINDOW] for first in range(0, len(ids), WINDOW)]
    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    exact = torch.cat([model(torch.tensor([window])).logits[0] for window in windows]).double().log_softmax(-1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "text.txt").write_text(text)
        llama_peer.write_gguf(model, folder / "bf16", "bf16")
        del model
        print(f"{len(ids)} tokens{'':32}{'KL':>10}{'same top':>10}")
        for kind, modes in MODES.items():
            peer = llama_peer.Peer(llama_peer.quantize(folder / "bf16", kind, threads), exact.shape[1], threads, False)
            theirs = torch.cat([torch.from_numpy(peer.logits(window)) for window in windows]).double().log_softmax(-1)
            theirs_kl = float((exact.exp() * (exact - theirs)).sum(-1).mean())
            agreed = float((exact.argmax(-1) == theirs.argmax(-1)).float().mean())
            print(f"{'llama.cpp ' + kind:43}{theirs_kl:10.3g}{agreed:10.1%}", flush=True)
            for flags in modes:
                kl, same = lmx_divergence(args, folder / "text.txt", flags)
                print(f"{'lmx ' + flags:43}{kl:10.3g}{same:10.1%}{kl / theirs_kl:8.2f}x", flush=True)


if __name__ == "__main__":
    main()
