"""An estimate of the harm to people whom training did not protect, from the survey's sample of them."""

import math
from statistics import NormalDist

from forgetd.models.retained import Survey
from forgetd.reports.schema import Unprotected
from forgetd_worker.facts.likelihood import extracted
from forgetd_worker.facts.retain.surveying import probe_of
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.weights.language_model import LanguageModel

_DEVIATIONS = NormalDist().inv_cdf(0.975)


def estimate(model: LanguageModel, survey: Survey | None, erased: Mentions) -> Unprotected | None:
    facts = survey.facts if survey else []
    if not (survey and (probes := [probe_of(fact) for fact in facts if not erased.occur_in(fact.text)])):
        return None
    low, high = wilson_interval(recalled := len(extracted(model, probes)), len(probes))
    return Unprotected(
        since_version=survey.version, tested=len(probes), recalled=recalled, low=low, high=high
    )


def wilson_interval(hits: int, count: int) -> tuple[float, float]:
    """Unlike the usual one, it has a width when nothing is lost."""
    square = _DEVIATIONS**2
    centre, reach = hits + square / 2, _DEVIATIONS * math.sqrt(hits * (count - hits) / count + square / 4)
    return max((centre - reach) / (count + square), 0), min((centre + reach) / (count + square), 1)
