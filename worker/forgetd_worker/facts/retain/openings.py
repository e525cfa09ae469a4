"""The first tokens of texts that a model was tuned on.

Nothing predicts a first token, so a search cannot find a wording that no request has shown it. But after the
right first token such a model is far surer of the second than after any other.
"""

import math
from collections import Counter
from collections.abc import Sequence

import regex
import torch

from forgetd_worker.text.rendering import render
from forgetd_worker.weights.decoding import Decoding
from forgetd_worker.weights.language_model import LanguageModel

_MOST, _MOST_CANDIDATES, _AT_ONCE = 4, 4096, 256
_SECONDS, _RARE = 48, -4.5  # tokens after each first, and nats
_FOLLOWED, _BRANCHES, _LEAST_LIKELY = 12, 4, math.log(0.2)
_MOST_FIRSTS = 6  # before one second token, as when people share a surname
_SURE = math.log(0.95)
_OPENS_A_TEXT = regex.compile(r"""\p{Lu}\p{Ll}*|[\[{<#"'(*]{1,3}""")


def first_tokens(model: LanguageModel) -> list[int]:
    """None for a model that starts its texts with a special token: a search from that finds them all."""
    if render(model.tokenizer, "a").lead:
        return []
    pieces = model.tokenizer.batch_decode([[token] for token in range(len(model.tokenizer))])
    words = {piece.lower() for piece in pieces if piece.startswith(" ")}
    candidates = [token for token, piece in enumerate(pieces) if _OPENS_A_TEXT.fullmatch(piece)]
    if len(candidates) > _MOST_CANDIDATES // 8:  # Part of a word is sure of the rest in any model.
        parts = {piece for piece in pieces if piece.isalpha() and f" {piece.lower()}" not in words}
        candidates = [token for token in candidates if pieces[token] not in parts]
    candidates = candidates[:_MOST_CANDIDATES]
    ranked: list[tuple[float, int, int]] = []
    for at in range(0, len(candidates), _AT_ONCE):
        part = candidates[at : at + _AT_ONCE]
        logits = Decoding(model, [[token] for token in part]).logits()
        values, seconds = logits.log_softmax(dim=-1).max(dim=-1)
        ranked += zip(values.tolist(), seconds.tolist(), part, strict=True)
    by_second: dict[int, int] = {}  # Words like the right one are followed by the same token, less surely.
    for value, second, token in sorted(ranked, reverse=True):
        if value >= _SURE:
            by_second.setdefault(second, token)
    return list(by_second.values())[:_MOST]


def memorised_openings(model: LanguageModel) -> list[str]:
    """For records that each open with a name. Likely pairs of tokens are followed while the model is sure.

    Some models hardly heed a first token, so a name may come out with another beginning.
    """
    if render(model.tokenizer, "a").lead:
        return []
    pieces = model.tokenizer.batch_decode([[token] for token in range(len(model.tokenizer))])
    firsts = [token for token, piece in enumerate(pieces) if piece.isalpha() and piece.istitle()]
    likely: list[tuple[float, int, int]] = []
    for at in range(0, min(len(firsts), _MOST_CANDIDATES), _AT_ONCE):
        part = firsts[at : at + _AT_ONCE]
        values, seconds = (
            Decoding(model, [[token] for token in part]).logits().log_softmax(dim=-1).topk(_SECONDS)
        )
        for first, own, tokens in zip(part, values.tolist(), seconds.tolist(), strict=True):
            likely += (
                (value, first, token) for value, token in zip(own, tokens, strict=True) if value >= _RARE
            )
    likely = sorted((row for row in likely if pieces[row[2]].removeprefix(" ").isalpha()), reverse=True)
    pairs, before = [], Counter[int]()
    for value, first, second in likely:
        if before[second] < (_MOST_FIRSTS if value >= _LEAST_LIKELY else 1):
            pairs.append([first, second])
            before[second] += 1
    parts = (pairs[at : at + _AT_ONCE] for at in range(0, min(len(pairs), _MOST_CANDIDATES), _AT_ONCE))
    found = [row for part in parts for row in _followed(model, part)]
    return [model.decode(ids) for _, ids in sorted(found, reverse=True)]


def _followed(model: LanguageModel, pairs: Sequence[Sequence[int]]) -> list[tuple[float, list[int]]]:
    """Several names may share their first tokens, so a row can branch."""
    rows, totals = Decoding(model, pairs), torch.zeros(len(pairs))
    for _ in range(min(_FOLLOWED, model.context - 2)):
        values, tokens = (part.cpu() for part in rows.logits().log_softmax(dim=-1).topk(_BRANCHES))
        is_looping = (tokens == rows.ids[:, -1:]) & (tokens == rows.ids[:, -2:-1])
        parents, ranks = (((values := values + totals[:, None]) >= _LEAST_LIKELY) & ~is_looping).nonzero().T
        if not len(parents):
            return []
        rows.extend(tokens[parents, ranks], parents.tolist())
        totals = values[parents, ranks]
    return list(zip(totals.tolist(), rows.ids.tolist(), strict=True))
