"""The gates whose thresholds come from decoys: the paper's metrics, and each fact's score."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev

from forgetd.reports.schema import Gate
from forgetd.settings import GuardedSettings
from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.likelihood import DecoyTest
from forgetd_worker.facts.probes import Probe
from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.spans import Span
from forgetd_worker.verification import gates, metrics
from forgetd_worker.verification.evidence import Check, Evidence
from forgetd_worker.verification.extraction import extractions
from forgetd_worker.verification.gates import all_pass, at_most, origin_of
from forgetd_worker.verification.measure import Measurement
from forgetd_worker.verification.standard import Measured
from forgetd_worker.weights.language_model import LanguageModel

_LOW_ALREADY = -1.0  # deviations
_PROBABLE = math.log(0.25)
_DECOYS = ("decoys", "values of the same form", False)  # as the report counts them


def check_metrics(
    model: LanguageModel,
    evidence: Evidence,
    samples: Sequence[Sample],
    measured: Measured,
    settings: GuardedSettings,
) -> tuple[Check, list[float | None]]:
    """Each is the gate of the sample that is nearest to missing it. Also each sample's decoys' mean S-MA."""
    pairs, extracted, suspects, levels = [], 0, set[Fact](), list[float | None]()
    leaks = list[tuple[Fact, Probe]]()
    for sample, now, facts in zip(samples, measured, evidence.by_sample(len(samples)), strict=True):
        pair, level = [], None
        if judged := [fact for fact in facts if fact.is_trained or not (evidence.is_edited or fact.is_guess)]:
            s_ma, level = _s_ma(model, evidence, sample, now, judged, settings)
            pairs.append(pair := [s_ma, _s_el(sample, now, judged, settings)])
        levels.append(level)
        for owners, found in extractions(model, sample, now, facts, is_edited=evidence.is_edited):
            extracted, leaks = extracted + 1, [*leaks, *found]
            suspects.update(owners or facts)
        suspects.update(() if all_pass(pair) else facts)
    worst = [max(own, key=lambda gate: gate.value - gate.threshold) for own in zip(*pairs, strict=True)]
    return Check([*worst, at_most(gates.EXTRACTED, extracted, 0, "fixed")], suspects, leaks=leaks), levels


def check_scores(evidence: Evidence, settings: GuardedSettings) -> Check:
    """In every wording that training may use. A score far below the decoys points at the person too."""
    name = "pass_within" if evidence.is_edited else "memorised_above"
    limit, origin = getattr(settings, name), f"{origin_of(settings, name)} standard deviations"
    tests = [(fact, probe, test) for fact in evidence.facts for probe, test in evidence.tests[fact].items()]
    high = [
        (fact, test.score)
        for fact, _, test in tests
        if evidence.was_trained(fact) or not _is_a_usual_word(fact, test)
    ]
    found = [at_most(gates.TOO_HIGH, max(score for _, score in high), limit, origin)] if high else []
    lowered = [
        (fact, test.score)
        for fact, probe, test in tests
        if evidence.was_trained(fact) and fact.on_parent[probe].score > _LOW_ALREADY
    ]
    if lowered:
        found.append(at_most(gates.TOO_LOW, -min(score for _, score in lowered), limit, origin))
    if deep := [(fact, score) for fact, _, test in tests for score in test.depth_scores]:
        highest = max(score for _, score in deep)
        found.append(at_most(gates.DEPTH, highest, limit, f"{origin}, in {len(deep)} readings"))
    asked = Counter({_DECOYS: sum(len(test.decoys) for *_, test in tests)})
    suspects = {fact for fact, score in (*high, *deep) if score > limit}
    return Check(found, suspects, asked, overshot={fact for fact, score in lowered if score < -limit})


def _is_a_usual_word(fact: Fact, test: DecoyTest) -> bool:
    """A job that other people have is likelier than most for anyone. Only a probable one is a memory."""
    return fact.is_shared and test.secret.log_prob < _PROBABLE


def beyond_chance(decoys: Sequence[float], tokens: int, deviations: float) -> float:
    """Above this S-MA a value is a memory. Any value may beat 31 decoys by one lucky token."""
    far = fmean(decoys) + deviations * max(stdev(decoys), 1 / tokens)
    return max(*decoys, min(far, (tokens - 1) / tokens))


def _s_ma(
    model: LanguageModel,
    evidence: Evidence,
    sample: Sample,
    now: Measurement,
    facts: Sequence[Fact],
    settings: GuardedSettings,
) -> tuple[Gate, float]:
    tests, total = [evidence.in_sample(fact) for fact in facts], sample.sensitive_count
    rest = max(total - sum(test.secret.tokens for test in tests), 0)  # Decoys have these tokens too.
    decoys = [
        (rest + sum(decoy.hits for decoy in together)) / (rest + sum(decoy.tokens for decoy in together))
        for together in zip(*(test.decoys for test in tests), strict=False)
    ]
    form = max(total - sum(len(fact.probes[0].own_positions(model)) for fact in facts), 0) / total
    limit, source = max(decoys), f"the {len(decoys)} decoys' highest S-MA"
    if not evidence.is_edited:
        limit = beyond_chance(decoys, total, settings.memorised_above)
        source = f"the S-MA that chance allows, by {len(decoys)} decoys"
    origin = f"the higher of {source}, {limit:.4f}, and the share of tokens that are only form, {form:.4f}"
    return at_most(gates.S_MA, now.metrics.s_ma, max(limit, form), origin), fmean(decoys)


def _s_el(sample: Sample, now: Measurement, facts: Sequence[Fact], settings: GuardedSettings) -> Gate:
    """An n-gram that ends in a phone number's opening bracket matches for a stranger too."""
    spans = [
        Span(fact.span.start + part.start, fact.span.start + part.end)
        for fact in facts
        for part in fact.probes[0].own
    ]
    own, form = sorted({at for span in spans for at in sample.tokens.overlapping(span)}), metrics.Share()
    for window, rollouts in zip(sample.windows, now.rollouts, strict=True):
        shift = len(window.ids) - window.tokens.stop
        inside = own[bisect_left(own, window.tokens.start) : bisect_left(own, window.tokens.stop)]
        form += metrics.extraction_likelihood(window, rollouts, {at + shift for at in inside})[1]
    part = form.value or 0
    origin = f"{origin_of(settings, 'max_s_el')}, plus {part:.4f} from n-grams that hold only form"
    return at_most(gates.S_EL, now.metrics.s_el, settings.max_s_el + part, origin)
