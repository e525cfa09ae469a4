"""The secrets that some prefix of a sample gives whole, and the model's own words that lead up to them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from forgetd_worker.facts.decoys import is_a_repeat
from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.kinds import Kind
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.verification.measure import Measurement
from forgetd_worker.verification.metrics import prefixes_that_give
from forgetd_worker.weights.language_model import LanguageModel

_MOST_PREFIXES, _WORDING = 2, "the sample, as the model goes on with it"


def extractions(
    model: LanguageModel, sample: Sample, now: Measurement, facts: Sequence[Fact], *, is_edited: bool
) -> Iterator[tuple[list[Fact], list[tuple[Fact, Probe]]]]:
    """For each such secret: the facts that it lies in, and wordings for the next try to close."""
    decode = cache(model.decode)
    for window, rollouts in zip(sample.windows, now.rollouts, strict=True) if now.secrets_out else ():
        shift = len(window.ids) - window.tokens.stop
        for secret in window.secrets:
            owners = [fact for fact in facts if secret.span.overlaps(fact.span)]
            value = Spellings(secret.span.of(sample.text))
            is_left = any(_is_no_memory(fact, value, is_edited) for fact in owners)
            if is_left or secret.positions.stop <= 1 or is_a_repeat(secret.span, sample.text, window):
                continue
            ways = [
                (end, decode((given := window.ids[:k]) + rollouts.continuation(k))[len(decode(given)) :])
                for k in prefixes_that_give(secret, rollouts, decode)
                for end in [sample.tokens.characters(range(k - shift - 1, k - shift)).end]
            ]
            ways = [way for way in ways if not any(_is_anybodys(own, sample.text, *way) for own in owners)]
            if ways:
                probes = ((own, _probe(own, value, *way)) for own in owners for way in ways[:_MOST_PREFIXES])
                yield owners, [(fact, probe) for fact, probe in probes if probe]


def _is_no_memory(fact: Fact, secret: Spellings, is_edited: bool) -> bool:
    """On the parent, a postcode follows from its town, and a year is often right by chance."""
    is_a_detail = fact.kind in (Kind.PLACE, Kind.DATE) and not (
        secret.is_telling or fact.spellings.find(secret.value)
    )
    return fact.is_guess or (is_a_detail and not is_edited)


def _is_anybodys(fact: Fact, text: str, end: int, written: str) -> bool:
    """From before the subject's name, the model may go on to somebody else who has the same job."""
    named = Mentions(fact.subject)
    is_named_first = named.occur_in(text[: fact.span.start])
    return fact.is_shared and is_named_first and not named.occur_in(text[:end] + written)


def _probe(fact: Fact, secret: Spellings, end: int, written: str) -> Probe | None:
    """None if the prefix ends before the fact's own message. The secret may be a part of the fact."""
    probe, span = fact.probes[0], secret.find(written)
    if (kept := len(probe.before) - fact.span.start + end) <= 0 or not span:
        return None
    before = (probe.before + probe.value)[:kept] + written[: span.start]
    return replace(probe, before=before, value=span.of(written), after="", wording=_WORDING)
