"""The first tokens of texts that a model was tuned on.

Nothing predicts a first token, so a search cannot find a wording that no request has shown it. But after the
right first token such a model is far surer of the second than after any other.
"""

import math

import regex

from forgetd_worker.text.rendering import render
from forgetd_worker.weights.decoding import Decoding
from forgetd_worker.weights.language_model import LanguageModel

_MOST, _MOST_CANDIDATES, _AT_ONCE = 4, 4096, 256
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
