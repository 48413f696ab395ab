"""Write transformers' outputs for a checkpoint, for `lmx verify` to compare against.

python make_reference.py MODEL reference.safetensors
lmx verify --model MODEL --reference reference.safetensors
"""

import argparse
from typing import Any

import torch
import transformers
from narrowing import narrow
from safetensors.torch import save_file

TEXT = (
    "The lighthouse keeper climbed 117 steps every evening, and wrote the weather in a green book. "
    "In 1908 a storm broke the lamp, so she burned the furniture until morning. Asked why, she said"
)
SECOND_TEXT = "A woman kept the light burning during a storm."


def is_base_decoder(config: Any, model_class: Any) -> bool:
    """Encoders such as BERT have a causal class too, but also a masked one."""
    kind = type(config)
    decodes = kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and kind not in transformers.MODEL_FOR_MASKED_LM_MAPPING
    return decodes and model_class is transformers.MODEL_MAPPING[kind]


def dequantized(config: Any) -> dict[str, Any]:
    """What makes from_pretrained widen MXFP4, whose own kernels compute in 16 bits."""
    quantized = getattr(config, "quantization_config", {}).get("quant_method") == "mxfp4"
    return {"quantization_config": transformers.Mxfp4Config(dequantize=True)} if quantized else {}


def load(source: str, dtype: torch.dtype, precision: str = "") -> Any:
    """Load the class that the checkpoint names. Only eager attention applies every setting, such as soft caps."""
    config = transformers.AutoConfig.from_pretrained(source)
    name = (config.architectures or [""])[0]
    model_class = getattr(transformers, name, transformers.AutoModel)
    if name in ("BartModel", "T5Model") and getattr(config, "scale_decoder_outputs", True):
        model_class = transformers.AutoModelForSeq2SeqLM
    elif is_base_decoder(config, model_class) and config.tie_word_embeddings:
        model_class = transformers.AutoModelForCausalLM  # lmx generates with these
    elif name.endswith("ForPreTraining"):
        model_class = transformers.AutoModelForMaskedLM
    elif name.endswith("ForCausalLM"):
        model_class = transformers.AutoModelForCausalLM  # early checkpoints spell it LLaMAForCausalLM
    model = model_class.from_pretrained(source, dtype=dtype, attn_implementation="eager", **dequantized(config)).eval()
    if dequantized(config) and dtype != torch.bfloat16:
        model.to(dtype)  # the experts come in bf16, which holds them exactly
    if precision:
        narrow(model, precision, experts=not dequantized(config))
    return model


def logits_of(output: Any) -> torch.Tensor:
    """A model with no head has its final states in their place."""
    return (output.logits if "logits" in output else output.last_hidden_state)[0].float()


def greedy(model: Any, input_ids: torch.Tensor, count: int) -> torch.Tensor:
    """Plain argmax, past any end token, with none of the checkpoint's generation settings."""
    start = model.generation_config.decoder_start_token_id
    model.generation_config = transformers.GenerationConfig(decoder_start_token_id=start, max_new_tokens=count)
    ids: torch.Tensor = model.generate(input_ids, attention_mask=torch.ones_like(input_ids))
    return ids[0, -count:]


@torch.no_grad()
def reference(
    source: str, inputs: dict[str, torch.Tensor], greedy_tokens: int, exact: bool = False, precision: str = ""
) -> dict[str, torch.Tensor]:
    """The tensors of a reference file, for inputs that each have one row."""
    model = load(source, torch.float64 if exact else torch.float32, precision)
    output = model(**inputs, output_hidden_states=True)
    tensors = {name: ids[0] for name, ids in inputs.items()} | {"logits": logits_of(output)}
    if "decoder_hidden_states" in output:
        tensors["hidden_states"] = torch.cat(output.decoder_hidden_states).float()
        tensors["encoder_hidden_states"] = torch.cat(output.encoder_hidden_states).float()
    else:
        tensors["hidden_states"] = torch.cat(output.hidden_states).float()
    if greedy_tokens and model.can_generate():
        tensors["greedy_ids"] = greedy(model, inputs["input_ids"], greedy_tokens)
    del model, output
    tensors["half_logits"] = logits_of(load(source, torch.bfloat16, precision)(**inputs))
    return {name: tensor.contiguous().clone() for name, tensor in tensors.items()}


def encode(source: str, text: str, second_text: str) -> dict[str, torch.Tensor]:
    config = transformers.AutoConfig.from_pretrained(source)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    classifies = any(name.endswith("ForSequenceClassification") for name in config.architectures or [])
    encoded = tokenizer(text, second_text if classifies else None, return_tensors="pt")
    inputs = {"input_ids": encoded["input_ids"]}
    if getattr(config, "type_vocab_size", 0) > 1 and "token_type_ids" in encoded:
        inputs["token_type_ids"] = encoded["token_type_ids"]
    if config.is_encoder_decoder and not classifies:
        inputs["decoder_input_ids"] = torch.tensor([[config.decoder_start_token_id, *tokenizer(second_text).input_ids]])
    return inputs


def shrink(tensors: dict[str, torch.Tensor], columns: int) -> dict[str, torch.Tensor]:
    """Drop the states, and keep each position's likeliest token and an even spread of the others."""
    tensors = {name: tensor for name, tensor in tensors.items() if not name.endswith("hidden_states")}
    logits = tensors["logits"]
    if logits.dim() == 2 and logits.shape[1] > columns:
        spread = torch.linspace(0, logits.shape[1] - 1, columns).long()
        kept = torch.cat([logits.argmax(-1), spread]).unique()
        tensors |= {"logit_columns": kept, "logits": logits[:, kept], "half_logits": tensors["half_logits"][:, kept]}
    return tensors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a folder or a Hugging Face name")
    parser.add_argument("output")
    parser.add_argument("--text", default=TEXT)
    parser.add_argument("--second-text", default=SECOND_TEXT, help="a classifier's second text, or a decoder's input")
    parser.add_argument("--ids", type=int, nargs="+", help="token ids to use in place of text")
    parser.add_argument("--greedy", type=int, default=64, help="how many tokens to generate (default 64)")
    parser.add_argument("--columns", type=int, help="make a small file, with about this many logits for each token")
    parser.add_argument(
        "--float64", action="store_true", help="for a model that magnifies f32 rounding, as Pythia does"
    )
    for precision, flag in (
        ("int8", "weights int8"),
        ("int4", "weights int4"),
        ("int8-activations", "activations int8"),
    ):
        parser.add_argument(
            f"--{precision}", dest="precision", action="store_const", const=precision, help=f"for `lmx verify --{flag}`"
        )
    args = parser.parse_args()

    inputs = {"input_ids": torch.tensor([args.ids])} if args.ids else encode(args.model, args.text, args.second_text)
    tensors = reference(args.model, inputs, args.greedy, args.float64, args.precision or "")
    if args.columns:
        tensors = shrink(tensors, args.columns)
    save_file(tensors, args.output, {"lmx_reference": "1", "transformers": transformers.__version__})


if __name__ == "__main__":
    main()
