"""Decoys: the same text with other values in its spans. They show how unseen text scores."""

from forgetd_worker.facts.lookalikes import Lookalikes
from forgetd_worker.text.encoding import Sample, Window
from forgetd_worker.text.kinds import kind_of
from forgetd_worker.text.rendering import render
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import LanguageModel, Row

_MOST, _FEWEST = 31, 4
_ENOUGH_TOKENS = 400  # The mean's standard error is then about 0.02, so long spans need fewer decoys.


def decoy_s_ma(model: LanguageModel, sample: Sample, seed: int = 0) -> float:
    """The S-MA of a sample's decoys, pooled."""
    values = Lookalikes(model, seed)
    count = min(max(_ENOUGH_TOKENS // sample.sensitive_count + 1, _FEWEST), _MOST)
    hits = cases = 0
    for window in (window for window in sample.windows if window.sensitive):
        rows = [_row(model, *make_decoy(sample.text, window, values)) for _ in range(count)]
        for scores in model.score([row for row in rows if row.positions]):
            hits, cases = hits + scores.hits, cases + len(scores.greedy)
    return hits / cases if cases else 0.0


def make_decoy(text: str, window: Window, values: Lookalikes) -> tuple[str, list[Span]]:
    """The window's text with new values, and where they lie. A repeated value gets one replacement."""
    decoy, spans, drawn = "", [], {}
    done = window.characters.start
    for target in window.spans:
        span, value = target.span, target.span.of(text)
        if value not in drawn:
            after_space = text[span.start - 1 : span.start] == " "
            drawn[value] = values.draw(value, kind_of(span, text), after_space=after_space)
        decoy += text[done : span.start]
        spans.append(Span(len(decoy), len(decoy) + len(drawn[value])))
        decoy, done = decoy + drawn[value], span.end
    return decoy + text[done : window.characters.end], spans


def _row(model: LanguageModel, text: str, spans: list[Span]) -> Row:
    tokens = render(model.tokenizer, text)
    cut = max(len(tokens.ids) - model.context, 0)  # Random values take more tokens than real ones.
    positions = {position - cut for span in spans for position in tokens.overlapping(span)}
    return Row(tokens.ids[cut:], sorted(position for position in positions if position > 0))
