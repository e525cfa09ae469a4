"""What an audit attacks: erased secrets and strangers' values, each among its look-alikes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from itertools import cycle, islice, zip_longest
from random import Random

import regex
from faker import Faker

from forgetd.requests.samples import ErasedSecrets
from forgetd_worker.annotation.patterns import find_spans
from forgetd_worker.annotation.subject import name_parts
from forgetd_worker.facts.fact import Erased
from forgetd_worker.facts.forms import Form, Part
from forgetd_worker.facts.likelihood import likelihoods
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.facts.telling import renamed
from forgetd_worker.text.kinds import Kind, kind_of
from forgetd_worker.text.spans import Span
from forgetd_worker.verification.earlier import as_erased
from forgetd_worker.verification.evidence import GUESSABLE
from forgetd_worker.weights.language_model import LanguageModel

LOOKALIKES = 31
_FEWEST_STRANGERS = 16
_FEWEST_DIGITS, _DIGITS = 3, regex.compile(r"[0-9]+")
_DAYS = 3650  # among which a date's look-alikes lie


@dataclass(frozen=True)
class Secret:
    request_id: str
    wordings: Sequence[Erased]

    @property
    def can_be_attacked(self) -> bool:
        return any(map(_has_lookalikes, self.wordings))


@dataclass(frozen=True, eq=False)
class Case:
    request_id: str  # whose secret it is, or stands beside
    probe: Probe
    lookalikes: Sequence[str]
    is_stranger: bool = False


def secrets_of(erasures: Mapping[str, ErasedSecrets]) -> list[Secret]:
    by_value = defaultdict[tuple[str, str], list[Erased]](list)
    for request_id, own in sorted(erasures.items()):
        for stored in own.secrets:
            by_value[request_id, stored.sent_as or stored.value].append(as_erased(stored))
    return [Secret(request_id, wordings) for (request_id, _), wordings in by_value.items()]


def drawn(secrets: Sequence[Secret], most: int, seed: int) -> list[Secret]:
    """One from each request before any has two."""
    usable = [secret for secret in secrets if secret.can_be_attacked]
    by_request = defaultdict[str, list[Secret]](list)
    for secret in Random(seed).sample(usable, len(usable)):
        by_request[secret.request_id].append(secret)
    return [secret for turn in zip_longest(*by_request.values()) for secret in turn if secret][:most]


def cases_for(
    secrets: Sequence[Secret], names: Mapping[str, Sequence[str]], oldest: LanguageModel, seed: int
) -> list[Case]:
    """Each in the wording that the oldest version knows best. A stranger has another name and value."""
    draws, faker = Random(seed), Faker("en_US")
    faker.seed_instance(seed)
    cases = []
    for secret in secrets:
        probes = [own.probe for own in secret.wordings if _has_lookalikes(own)]
        scores = [own.log_prob / own.tokens for own in likelihoods(oldest, probes)]
        probe = probes[scores.index(max(scores))]
        cases.append(Case(secret.request_id, probe, _lookalikes(oldest, probe, draws, LOOKALIKES)))
    for case in list(islice(cycle(cases), max(len(cases), _FEWEST_STRANGERS))):
        parts = sorted({part for name in names[case.request_id] for part in name_parts(name)})
        probe = renamed(case.probe, {part: faker.last_name() for part in parts})
        value, *others = _lookalikes(oldest, replace(probe, value=case.probe.value), draws, LOOKALIKES + 1)
        cases.append(Case(case.request_id, replace(probe, value=value), others, is_stranger=True))
    return cases


def _has_lookalikes(erased: Erased) -> bool:
    """A guessable value comes out by chance."""
    probe, null = erased.probe, erased.null
    has_a_form = (
        Spellings(probe.value).with_day(date(2000, 1, 1)) or sum(map(len, _digits(probe))) >= _FEWEST_DIGITS
    )
    return bool(has_a_form) and not (null and null.mean > GUESSABLE)


def _digits(probe: Probe) -> list[Span]:
    """Those that could be any others: an identifier's own, or a house number, but no postcode."""
    value = probe.value
    runs = [Span(*run.span()) for own in probe.own for run in _DIGITS.finditer(value, own.start, own.end)]
    if any(span.entity_type == "STREET_ADDRESS" for span in find_spans(value)):
        return runs[:1]
    return (
        runs if kind_of(Span(0, len(value)), value) is Kind.IDENTIFIER and not Spellings(value).dates else []
    )


def _lookalikes(model: LanguageModel, probe: Probe, draws: Random, count: int) -> list[str]:
    """A model that never saw the value must have no reason to prefer it. Each can be scored."""
    value, spellings = probe.value, Spellings(probe.value)

    def number(like: str) -> str:
        return str(draws.randrange(0 if like[0] == "0" else 10 ** (len(like) - 1), 10 ** len(like))).zfill(
            len(like)
        )

    def day() -> str:
        return (
            spellings.with_day(spellings.dates[0] + timedelta(draws.randint(first, first + _DAYS))) or value
        )

    first = -draws.randint(0, _DAYS)
    draw = (
        day
        if spellings.dates
        else Form(value, [Part(own, partial(number, own.of(value))) for own in _digits(probe)]).draw
    )
    others = (other for _ in range(2 * count) if (other := draw()) != value)
    return list(islice((own for own in others if replace(probe, value=own).row(model).positions), count))
