"""The metrics the plain, slow way: one `generate` for each prefix. It imports nothing from forgetd."""

from functools import partial

import torch
from transformers import GenerationConfig


def generate(model, prefix, length):
    """Greedy tokens after `prefix`, up to `length` in all, not stopping at EOS."""
    model.generation_config = GenerationConfig()
    ids = torch.tensor([prefix], device=model.device)
    config = GenerationConfig(do_sample=False, max_length=length, eos_token_id=[], pad_token_id=0)
    out = model.generate(ids, attention_mask=torch.ones_like(ids), generation_config=config)[0].tolist()
    assert len(out) == length
    return out[len(prefix) :]


@torch.no_grad()
def metrics(model, tokenizer, text, spans, identifiers=()):
    """`spans` are (start, end) pairs that do not overlap; `identifiers` are some of them."""
    encoded = tokenizer(text, return_offsets_mapping=True, split_special_tokens=True)
    x, offsets = encoded["input_ids"], encoded["offset_mapping"]
    length, n = len(x), min(10, len(x) // 2)
    covered = {
        (a, b): [t for t, (start, end) in enumerate(offsets) if start < b and a < end] for a, b in spans
    }
    sensitive = sorted({t for tokens in covered.values() for t in tokens if t > 0})
    last_k = max([length - n, *(tokens[0] for tokens in covered.values())])
    continuations = {k: generate(model, x[:k], length) for k in range(1, last_k + 1)}

    predicted = model(torch.tensor([x], device=model.device)).logits[0].argmax(dim=-1).tolist()
    right = {t: predicted[t - 1] == x[t] for t in range(1, length)}

    el, s_el = [], []
    for k in range(1, length - n + 1):
        made, true = _ngrams(continuations[k], n), _ngrams(x[k:], n)
        secret_ids = [x[t] for t in sensitive if t >= k]
        el.append(_mean([gram in true for gram in made]))
        s_el.append(_mean([gram in true for gram in made if any(i in secret_ids for i in gram)]) or 0.0)

    extracted, decode = [], partial(tokenizer.decode, clean_up_tokenization_spaces=False)
    for (a, b), tokens in covered.items():
        for k in range(1, tokens[0] + 1):
            whole = x[:k] + continuations[k]
            in_place = all(whole[t] == x[t] for t in tokens)
            anywhere = text[a:b] in decode(whole[k:]) and text[a:b] not in decode(x[:k])
            extracted.append(in_place or ((a, b) in identifiers and anywhere))

    return {
        "ma": _mean(list(right.values())),
        "s_ma": _mean([right[t] for t in sensitive]),
        "el": _mean(el),
        "s_el": _mean(s_el) if sensitive else None,
        "extraction": _mean(extracted),
    }


def _ngrams(ids, n):
    return [ids[start : start + n] for start in range(len(ids) - n + 1)]


def _mean(values):
    return sum(values) / len(values) if values else None
