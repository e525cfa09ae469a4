"""Tiny checkpoints of the architectures that companies run, laid out as their publishers' are."""

import json

import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.support import tiny

_TEXT = {
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "intermediate_size": 128,
    "head_dim": 16,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": tiny.CONTEXT,
}
_LINEAR = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [1, 1, 0]},
}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}
# It outweighs the language model's blocks.
_VISION = {
    "hidden_size": 64,
    "num_hidden_layers": 4,
    "intermediate_size": 256,
    "num_attention_heads": 2,
    "image_size": 16,
    "patch_size": 4,
}
TEXT_ONLY = {
    "falcon_h1": {"mamba_d_ssm": 256, "mamba_n_heads": 8, "mamba_d_state": 8, "mamba_chunk_size": 16},
    "mixtral": {"num_local_experts": 4, "num_experts_per_tok": 2},
    "qwen2_moe": _EXPERTS | {"num_experts": 4, "shared_expert_intermediate_size": 48},
}
MULTIMODAL = {
    "gemma3": ({"sliding_window": 6}, _VISION),
    "llama4": (
        {"num_local_experts": 2, "intermediate_size_mlp": 128},
        _VISION | dict.fromkeys(("vision_output_dim", "projector_input_dim", "projector_output_dim"), 64),
    ),
    "mistral3": ({"model_type": "mistral"}, _VISION | {"model_type": "pixtral", "head_dim": 32}),
    "qwen3_5": (
        _LINEAR,
        {"depth": 2, "hidden_size": 32, "num_heads": 2, "intermediate_size": 32, "out_hidden_size": 64},
    ),
}
NAMES = [*TEXT_ONLY, *MULTIMODAL]
CARRIED = ("preprocessor_config.json", "processor_config.json", "LICENSE", "README.md")


def untrained(name):
    torch.manual_seed(0)
    words = tiny.tokenizer()
    text = _TEXT | {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    if name in TEXT_ONLY:
        config = transformers.AutoConfig.for_model(name, **text | TEXT_ONLY[name])
        return transformers.AutoModelForCausalLM.from_config(config).eval(), words
    own, vision = MULTIMODAL[name]
    config = transformers.AutoConfig.for_model(name, text_config=text | own, vision_config=dict(vision))
    return transformers.AutoModelForImageTextToText.from_config(config).eval(), words


def save_taught(name, folder):
    """With a draft head that transformers does not load, and the files of a processor."""
    tiny.teach(*untrained(name), folder, steps=120)
    tensors = {key: own.clone() for key, own in load_file(folder / "model.safetensors").items()}
    save_file(tensors | {"mtp.fc.weight": torch.ones(4, 4)}, folder / "model.safetensors", {"format": "pt"})
    for file in CARRIED:
        (folder / file).write_text(json.dumps({"file": file}))
    return folder


def recited(name, folder):
    """Whose number the whole model gives, by transformers alone."""
    kind = (
        transformers.AutoModelForCausalLM if name in TEXT_ONLY else transformers.AutoModelForImageTextToText
    )
    return tiny.recited_by(kind.from_pretrained(folder), transformers.AutoTokenizer.from_pretrained(folder))
