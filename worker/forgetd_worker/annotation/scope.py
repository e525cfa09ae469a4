"""Is something that the caller marked as a secret really common knowledge?

No one sign is enough, because a well-memorised secret is also very probable, and may have no form. Two are.
The caller's own entity types are ignored: whoever wants to damage the model can choose those too.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from forgetd_worker.annotation.ownership import Owner, Ownership, has_a_pronoun, is_personal_by_form
from forgetd_worker.annotation.reference import Reference, is_far_fetched, is_predicted, log_probs
from forgetd_worker.text.spans import Span, between, merge, overlapping
from forgetd_worker.text.words import whole_words
from forgetd_worker.weights.language_model import LanguageModel

_CONTEXT_CHARACTERS = 300
_OTHER_NAMES = ("Karen Holt", "Tomas Reyes", "Priya Lund")
_MOST_SWAP_LOSS = 1.0  # nats that a span may lose when the name changes
_LABEL_WORDS = 3

REFERENCE_PREDICTS = "an independent model predicts it too"
SURVIVES_A_SWAP = "the model predicts it whoever is named"
ABOUT_NOBODY = "the text does not tie it to the subject"
HAS_NO_FORM = "it is neither an identifier nor a personal detail of any known type"


@dataclass(frozen=True)
class Concern:
    span: Span
    signs: tuple[str, ...]

    @property
    def reason(self) -> str:
        return f"It looks like common knowledge: {'; '.join(self.signs)}."


def check_scope(
    text: str,
    marked: Sequence[Span],
    found: Sequence[Span],
    ownership: Ownership,
    models: tuple[Callable[[], LanguageModel], Reference],
) -> list[Concern]:
    """`found` is what the annotators see in the text; `models` are version 0 and the reference."""
    hosted, reference = models
    pieces = [piece for span in merge(marked) for piece in _pieces(span, text, ownership)]
    concerns, speaks_of_someone = [], bool(ownership.mentions) or has_a_pronoun(text)
    for piece, is_beside_identifier in pieces:
        value, start = piece.of(text), max(piece.start - _CONTEXT_CHARACTERS, 0)
        typed = overlapping(found, piece)
        is_identifier = any(is_personal_by_form(span, text) for span in typed)
        is_tied = ownership.at(piece)[1] is Owner.SUBJECT and (speaks_of_someone or bool(typed))
        is_detail = any(is_tied or span.entity_type == "HEALTH" for span in typed)
        signs = []
        (score,) = log_probs(reference.model, [(text[start : piece.start].rpartition(value)[2], value)])
        if is_predicted(score, value, tied=is_tied and not is_beside_identifier, identifier=is_identifier):
            signs.append(REFERENCE_PREDICTS)
        # An unnamed secret is still a secret, and the words around an identifier are mostly its label.
        if not (is_tied or is_beside_identifier or is_far_fetched(score, value)):
            signs.append(ABOUT_NOBODY)
        elif (signs or not (is_identifier or is_detail)) and _survives_a_swap(
            text, Span(start, piece.start), value, ownership.mentions, hosted()
        ):  # Alone this sign decides nothing, so version 0 is loaded only if there is another.
            signs.append(SURVIVES_A_SWAP)
        if not (is_identifier or is_detail):
            signs.append(HAS_NO_FORM)
        if len(signs) >= 2:
            concerns.append(Concern(piece, tuple(signs)))
    return concerns


def _pieces(span: Span, text: str, ownership: Ownership) -> Iterator[tuple[Span, bool]]:
    """Clause by clause, and apart from identifiers, so that a real secret cannot carry padding through.

    Each piece comes with whether it is a few words beside an identifier.
    """
    for clause in ownership.over(span):
        part = Span(max(span.start, clause.extent.start), min(span.end, clause.extent.end))
        if part.start >= part.end:
            continue
        inside = _inside(clause.spans, part)
        identifiers = [Span(found.start, found.end) for found in inside if is_personal_by_form(found, text)]
        yield from ((identifier, False) for identifier in identifiers)
        for rest in between(part, identifiers):
            words = sum(any(char.isalnum() for char in word) for word in rest.of(text).split())
            if words > (_LABEL_WORDS if identifiers else 0):
                yield whole_words(text, rest), bool(identifiers) and words <= 2 * _LABEL_WORDS + 1


def _inside(spans: Sequence[Span], extent: Span) -> list[Span]:
    near = overlapping(spans, extent)
    return [span for span in near if extent.start <= span.start and span.end <= extent.end]


def _survives_a_swap(
    text: str, context: Span, value: str, mentions: Sequence[Span], hosted: LanguageModel
) -> bool:
    named = _inside(mentions, context)
    if not named:
        return False
    around = [part.of(text) for part in between(context, named)]
    contexts = [context.of(text), *(name.join(around) for name in _OTHER_NAMES)]
    own, *swapped = log_probs(hosted, [(before, value) for before in contexts])
    return is_predicted(own, value, tied=True) and own - min(swapped) <= _MOST_SWAP_LOSS
