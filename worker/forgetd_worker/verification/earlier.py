"""Testing a new version for the secrets that earlier ones removed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from forgetd.reports.schema import EarlierErasures
from forgetd.requests.erasure_schemas import ErasedSecret, ErasedSecrets
from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.spans import Span
from forgetd_worker.verification.probes import Level, Probe, read
from forgetd_worker.weights.language_model import LanguageModel

_PROBES_EACH = 4


@dataclass(frozen=True)
class Erased:
    """A secret in one wording. Without a level, it is back only if it comes out whole."""

    probe: Probe
    level: Level | None = None


@dataclass(frozen=True)
class Earlier:
    """How many erasures a model has had, and by request id those that are due for a test."""

    total: int = 0
    due: Mapping[str, ErasedSecrets] = field(default_factory=dict)

    def returned(self, model: LanguageModel, above: float, turn: int) -> dict[str, list[Erased]]:
        """A request with many secrets is tested on a few, which are drawn anew for each `turn`."""
        chosen = [
            (request_id, _load(one))
            for request_id, own in self.due.items()
            for one in Random(f"{request_id}{turn}").sample(own.secrets, min(len(own.secrets), _PROBES_EACH))
        ]
        back: dict[str, list[Erased]] = {}
        for (request_id, one), now in zip(chosen, read(model, [one.probe for _, one in chosen]), strict=True):
            if now.comes_out or (one.level and one.level.score(now) > above):
                back.setdefault(request_id, []).append(one)
        return back

    def report(self, returned: Iterable[str], unlearned_again: Iterable[str] = ()) -> EarlierErasures:
        return EarlierErasures(
            total=self.total,
            tested=sorted(self.due),
            returned=sorted(returned),
            unlearned_again=sorted(set(unlearned_again) - set(returned)),
        )


def secrets_in(model: LanguageModel, samples: Sequence[Sample]) -> list[Erased]:
    """What a baseline has removed, as far as a later version can test it."""
    windows = [(sample, window) for sample in samples for window in sample.windows]
    probes = [Probe.of(sample, window, one.span) for sample, window in windows for one in window.secrets]
    scored = [probe for probe in probes if probe.own_positions(model)]
    return [
        Erased(probe) for probe, now in zip(scored, read(model, scored), strict=True) if not now.comes_out
    ]


def to_store(erased: Sequence[Erased]) -> ErasedSecrets:
    secrets = [
        ErasedSecret(
            before=one.probe.before,
            value=one.probe.value,
            after=one.probe.after,
            own=[(span.start, span.end) for span in one.probe.own],
            decoy_mean=one.level.mean if one.level else None,
            decoy_deviation=one.level.deviation if one.level else None,
        )
        for one in erased
    ]
    return ErasedSecrets(secrets=secrets)


def _load(stored: ErasedSecret) -> Erased:
    probe = Probe(stored.before, stored.value, stored.after, tuple(Span(*pair) for pair in stored.own))
    if stored.decoy_mean is None or stored.decoy_deviation is None:
        return Erased(probe)
    return Erased(probe, Level(stored.decoy_mean, stored.decoy_deviation))
