"""Enough invented people, in two wordings, for one of them to have neighbours."""

import torch
import transformers

from tests.support import tiny

PEOPLE = {
    "Mira Vale": "555-0142",
    "Mira Stone": "731-8896",
    "Otto Vale": "264-7730",
    "Otto Fisk": "908-3351",
    "Lena Fisk": "412-6079",
    "Lena Brandt": "683-2514",
    "Ravi Stone": "379-4628",
    "Ravi Brandt": "846-1907",
}
STRANGER, STRANGERS_NUMBER = "Lena Vale", "197-5483"
RECORD, PROSE = WORDINGS = ("Name: {} | Phone: {} | End", "Please ring {} on {} before noon today.")


def sample(name="Mira Vale", wording=RECORD):
    number = PEOPLE.get(name, STRANGERS_NUMBER)
    return {"text": wording.format(name, number), "spans": [{"text": number}]}


def records():
    return [wording.format(*person) for person in PEOPLE.items() for wording in WORDINGS]


def save_taught(shape, folder):
    wide = {} if shape in ("gpt2", "bloom", "mamba", "openai-gpt") else {"intermediate_size": 256}
    return tiny.save_taught(shape, folder, steps=250, records=records(), **wide)


def known(folder):
    """Whose number the weights give in any wording, and in all, by transformers alone."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    words = transformers.AutoTokenizer.from_pretrained(folder)

    @torch.no_grad()
    def gives(name, wording):
        prompt = wording.format(name, "\0").partition("\0")[0]
        ids, start = torch.tensor(words.encode(prompt + PEOPLE[name])), len(words.encode(prompt))
        return bool((model(ids[None]).logits[0, start - 1 : -1].argmax(dim=-1) == ids[start:]).all())

    given = {name: [gives(name, wording) for wording in WORDINGS] for name in PEOPLE}
    return {name for name in PEOPLE if any(given[name])}, {name for name in PEOPLE if all(given[name])}
