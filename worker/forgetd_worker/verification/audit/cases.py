"""What an audit attacks: erased secrets and strangers' values, each among its look-alikes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice, zip_longest
from random import Random

from faker import Faker

from forgetd.requests.samples import ErasedSecrets
from forgetd_worker.annotation.subject import name_parts
from forgetd_worker.facts.fact import Erased
from forgetd_worker.facts.forms import Form, Part
from forgetd_worker.facts.likelihood import likelihoods
from forgetd_worker.facts.lookalikes import Lookalikes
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
_FEWEST_DIGITS = 3


@dataclass(frozen=True)
class Secret:
    request_id: str
    wordings: Sequence[Erased]

    @property
    def can_be_attacked(self) -> bool:
        """A word has no look-alikes as likely as it is, and a guessable value comes out by chance."""
        value, null = self.wordings[0].probe.value, self.wordings[0].null
        has_a_form = "@" in value or sum(map(str.isdigit, value)) >= _FEWEST_DIGITS
        return has_a_form and not (null and null.mean > GUESSABLE)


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
    values, faker = Lookalikes(oldest, seed), Faker("en_US")
    faker.seed_instance(seed)
    cases = []
    for secret in secrets:
        probes = [own.probe for own in secret.wordings]
        scores = [own.log_prob / own.tokens for own in likelihoods(oldest, probes)]
        probe = probes[scores.index(max(scores))]
        cases.append(Case(secret.request_id, probe, _lookalikes(probe, values, LOOKALIKES)))
    for case in list(islice(cycle(cases), max(len(cases), _FEWEST_STRANGERS))):
        parts = sorted({part for name in names[case.request_id] for part in name_parts(name)})
        probe = renamed(case.probe, {part: faker.last_name() for part in parts})
        value, *others = _lookalikes(case.probe, values, LOOKALIKES + 1)
        cases.append(Case(case.request_id, replace(probe, value=value), others, is_stranger=True))
    return cases


def _lookalikes(probe: Probe, values: Lookalikes, count: int) -> list[str]:
    """Of an identifier, only the characters that its erasure took for its own are drawn anew."""
    value = probe.value
    if Spellings(value).dates:
        draw = partial(values.draw, value, Kind.DATE)
    elif kind_of(Span(0, len(value)), value) is Kind.IDENTIFIER:
        draw = partial(
            Form(value, [Part(own, partial(values.draw_run, own.of(value))) for own in probe.own]).draw
        )
    else:
        draw = partial(values.draw, value, Kind.PLACE)
    return [other for _ in range(2 * count) if (other := draw()) != value][:count]
