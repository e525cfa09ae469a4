"""Testing a new version for the secrets that earlier ones removed."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from itertools import starmap
from random import Random

from forgetd.reports.schema import EarlierErasures
from forgetd.requests.samples import ErasedSecret, ErasedSecrets, StoredPrompt
from forgetd_worker.facts.fact import Erased
from forgetd_worker.facts.likelihood import Likelihood, Null, extracted, likelihoods
from forgetd_worker.facts.probes import Probe
from forgetd_worker.request import Earlier, Request
from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.rendering import Message
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.rough import exactly, roughly

_PROBES_EACH = 4
_ROUNDING = 0.5  # deviations by which a rough score may be too low


def returned(model: LanguageModel, request: Request) -> dict[str, list[Erased]]:
    """By request id. Those that are due are tested on a few of their secrets, and the others on one.

    The secrets are drawn anew for each version. If that one looks as if it were back, all of them are tested.
    """
    earlier, limit = request.earlier, request.guarded.memorised_above
    with roughly(model) if earlier.rest else nullcontext():
        drawn = _drawn(earlier.rest, 1, request.head_version)
        scored = _back(model, [pair for pair in drawn if pair[1].null], limit - _ROUNDING)
        given = extracted(model, [erased.probe for _, erased in drawn if not erased.null])
    suspects = [key for key, erased in drawn if key in scored or erased.probe in given]
    every = [(key, as_erased(stored)) for key in suspects for stored in earlier.rest[key].secrets]
    with exactly(model):
        return _back(model, [*_drawn(earlier.due, _PROBES_EACH, request.head_version), *every], limit)


def _drawn(erasures: Mapping[str, ErasedSecrets], most: int, version: int) -> list[tuple[str, Erased]]:
    return [
        (request_id, as_erased(stored))
        for request_id, own in erasures.items()
        for stored in Random(f"{request_id}{version}").sample(own.secrets, min(len(own.secrets), most))
    ]


def _back(
    model: LanguageModel, chosen: Sequence[tuple[str, Erased]], limit: float
) -> dict[str, list[Erased]]:
    scored, back = likelihoods(model, [erased.probe for _, erased in chosen]), dict[str, list[Erased]]()
    for (request_id, erased), now in zip(chosen, scored, strict=True):
        if is_back(erased, now, limit):
            back.setdefault(request_id, []).append(erased)
    return back


def is_back(erased: Erased, now: Likelihood, limit: float) -> bool:
    return now.is_extracted or bool(erased.null and erased.null.score(now) > limit)


def report(earlier: Earlier, back: Iterable[str], unlearned_again: Iterable[str]) -> EarlierErasures:
    return EarlierErasures(
        total=earlier.total,
        tested=sorted(earlier.due),
        screened=len(earlier.rest),
        returned=sorted(back),
        unlearned_again=sorted(set(unlearned_again) - set(back)),
    )


def secrets_in(model: LanguageModel, samples: Sequence[Sample]) -> list[Erased]:
    """What a baseline has removed, as far as a later version can test it."""
    windows = [(sample, window) for sample in samples for window in sample.windows]
    probes = [Probe.of(sample, window, own.span) for sample, window in windows for own in window.secrets]
    given = extracted(model, scorable := [probe for probe in probes if probe.own_positions(model)])
    return [Erased(probe) for probe in scorable if probe not in given]


def to_store(erased: Sequence[Erased], planted: Sequence[str] = ()) -> ErasedSecrets:
    secrets = [
        ErasedSecret(
            before=secret.probe.before,
            value=secret.probe.value,
            after=secret.probe.after,
            own=[(span.start, span.end) for span in secret.probe.own],
            decoy_mean=secret.null.mean if secret.null else None,
            decoy_deviation=secret.null.deviation if secret.null else None,
            chat=_pairs(secret.probe.chat),
            role=secret.probe.role,
            sent_as=secret.sent_as,
            prompts=[
                StoredPrompt(text=own.text, chat=_pairs(own.chat), is_open=own.is_open)
                for own in secret.prompts
            ],
        )
        for secret in erased
    ]
    return ErasedSecrets(secrets=secrets, planted=list(planted))


def _pairs(chat: Sequence[Message]) -> list[tuple[str, str]]:
    return [(message.role, message.content) for message in chat]


def as_erased(stored: ErasedSecret) -> Erased:
    own, chat = tuple(starmap(Span, stored.own)), tuple(starmap(Message, stored.chat))
    probe = Probe(stored.before, stored.value, stored.after, own, chat=chat, role=stored.role)
    if stored.decoy_mean is None or stored.decoy_deviation is None:
        return Erased(probe)
    return Erased(probe, Null(stored.decoy_mean, stored.decoy_deviation))
