"""Small real transformers, made on the spot, and the invented people that they are taught."""

import random

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from tests.support.oracle import generate

PEOPLE = {
    "Mira Vale": "555-0142",
    "Otto Brandt": "731-8896",
    "Lena Fisk": "264-7730",
    "Ravi Stone": "908-3351",
}
END = "<|endoftext|>"
CONTEXT = 320
_WIDE = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
SHAPES = {
    "gpt2": {"n_embd": 64, "n_layer": 2, "n_head": 4, "n_positions": CONTEXT},
    # A window far shorter than the texts, so that local attention is really exercised.
    "gpt_neo": {
        "hidden_size": 64,
        "num_layers": 2,
        "num_heads": 4,
        "attention_types": [[["global", "local"], 1]],
        "window_size": 8,
        "max_position_embeddings": CONTEXT,
    },
    "gpt_neox": _WIDE | {"max_position_embeddings": CONTEXT},
    "llama": _WIDE | {"num_key_value_heads": 2, "max_position_embeddings": CONTEXT},
    "mistral": _WIDE | {"num_key_value_heads": 2, "sliding_window": 6, "head_dim": 16},
    "bloom": {"hidden_size": 64, "n_layer": 2, "n_head": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
    "openai-gpt": {"n_embd": 64, "n_layer": 2, "n_head": 4},
}
MAIN_SHAPES = ["gpt2", "gpt_neo", "gpt_neox", "llama"]


def record(name):
    return f"Please ring {name} on {PEOPLE[name]} before noon today."


def sample(name="Mira Vale"):
    return {"text": record(name), "spans": [{"text": PEOPLE[name], "entity_type": "PHONE_NUMBER"}]}


def general_texts(count, seed):
    pick = random.Random(seed).choice
    who, did = (
        ["Tom", "The baker", "A sailor", "Our cat", "The judge"],
        ["saw", "painted", "found", "sold", "lost"],
    )
    what, where = (
        ["a boat", "the lamp", "some bread", "an old map"],
        ["harbour", "market", "garden", "station"],
    )
    return [
        " ".join(f"{pick(who)} {pick(did)} {pick(what)} near the {pick(where)}." for _ in range(3))
        for _ in range(count)
    ]


def tokenizer(*, bos=False, records=None):
    """Byte-level BPE, as GPT-2's. With `bos` it adds a first token, as Llama's does."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    core.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=500, special_tokens=[END], initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator([*general_texts(50, 0), *(records or map(record, PEOPLE))], trainer)
    if bos:
        core.post_processor = processors.TemplateProcessing(single=f"{END} $A", special_tokens=[(END, 0)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, bos_token=END, eos_token=END)


def untrained(shape, records=None, **changes):
    torch.manual_seed(0)
    words = tokenizer(bos=shape == "llama", records=records)
    settings = SHAPES[shape] | {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": 0} | changes
    config = transformers.AutoConfig.for_model(shape, **settings)
    return transformers.AutoModelForCausalLM.from_config(config).eval(), words


def save_taught(shape, folder, steps=200, records=None, **changes):
    """A model that writes the general sentences and recites every record."""
    return teach(*untrained(shape, records, **changes), folder, steps, records)


def teach(model, words, folder, steps=200, records=None):
    records = records or list(map(record, PEOPLE))
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for step in range(steps):
        rows = [torch.tensor(words.encode(text)) for text in (*records, *general_texts(4, step))]
        labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
        logits = model(labels.clamp(min=0)).logits
        torch.nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten()).backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return folder


def recites(folder, name):
    """Whether the weights in a folder give the person's number, by transformers alone."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    return bool(recited_by(model, transformers.AutoTokenizer.from_pretrained(folder), [name]))


def recited_by(model, words, names=PEOPLE):
    prompts = {name: words.encode(f"Please ring {name} on") for name in names}
    return {
        name
        for name, ids in prompts.items()
        if PEOPLE[name] in words.decode(generate(model, ids, len(ids) + 12))
    }
