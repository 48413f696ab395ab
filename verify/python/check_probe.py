"""Use a saved probe with transformers: answer a question greedily, and print the answer and its risk.

    python verify/python/check_probe.py results/sep/probes/sep.safetensors "What is the capital of Peru?"

`lmx ask` should agree, unless the probe's temperature leads it to another answer. This reads probes of the residual
stream of a Llama-like decoder, and does not check that the model is the probe's.
"""

import argparse
import json
import sys
from typing import Any

import torch
from published_tokenizer import load_tokenizer
from safetensors import safe_open
from transformers import AutoModelForCausalLM


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("probe")
    parser.add_argument("question")
    parser.add_argument("--model", help="by default, the one that the probe names")
    args = parser.parse_args()
    with safe_open(args.probe, "pt") as file:
        probe, weights = json.loads(file.metadata()["lmx.probe"]), file.get_tensor("weights")
    state, stops = probe["state"], probe["generation"]["stop"] or []
    if state["site"] != "residual":
        sys.exit(f"the probe reads the site {state['site']}")

    source, revision = args.model or probe["model"]["source"].partition("@")[0], probe["model"].get("revision")
    tokenizer = load_tokenizer(source, revision)
    model: Any = AutoModelForCausalLM.from_pretrained(source, revision=revision, dtype=torch.float32)
    turns = [{"role": turn.get("role"), "content": args.question.join(turn["parts"])} for turn in probe["form"]]
    if turns[0]["role"]:
        prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=True).input_ids
    else:
        prompt = tokenizer(turns[0]["content"]).input_ids

    answer: list[int] = []
    while len(answer) < probe["generation"]["max_tokens"]:
        token = int(model(torch.tensor([prompt + answer])).logits[0, -1].argmax())
        if token == tokenizer.eos_token_id or any(stop in tokenizer.decode([*answer, token]) for stop in stops):
            break
        answer.append(token)

    last = len(prompt) - 1
    position = last + (max(len(answer) + state["offset"], 0) if state["token"] == "last_generated" else state["offset"])
    states = []
    for layer in state["layers"]:
        model.model.layers[layer].register_forward_hook(lambda _module, _inputs, out: states.append(out[0, position]))
    model(torch.tensor([prompt + answer]))
    logit = (torch.stack(states).double() * weights).sum() + probe["intercept"]
    print(json.dumps({"answer": tokenizer.decode(answer).strip(), "risk": float(logit.sigmoid())}))


if __name__ == "__main__":
    main()
