"""Findings as the figures of a report. Text and token ids stop here."""

from collections.abc import Callable, Iterable
from statistics import fmean

from forgetd.files.names import plain
from forgetd.reports.schema import (
    ModelChange,
    Perplexity,
    Result,
    Run,
    SampleReport,
    SecretReport,
    SpanReport,
    Summary,
    WindowReport,
)
from forgetd.requests.samples import StoredSample
from forgetd_worker.facts.attributes import attribute_of
from forgetd_worker.findings import Findings
from forgetd_worker.reporting.caveats import caveats
from forgetd_worker.text.kinds import singles_out
from forgetd_worker.verification.measure import Measurement, summarise, unmeasured
from forgetd_worker.verification.standard import Judged


def build_result(found: Findings, model: ModelChange, run: Run) -> Result:
    places = iter(range(len(found.samples)))  # A usable sample's place in `before` and `after`.
    restated = {index: at for at, index in enumerate(found.restatements, -len(found.restatements))}  # last
    samples = [
        _skipped(found, index)
        if index in found.skipped
        else _measured(found, index, next(places), restated.get(index))
        for index in range(len(found.samples))
    ]
    return Result(
        outcome=found.outcome,
        error=found.error,
        model=model,
        warnings=[*found.marks.notes, *caveats(found, samples)],
        gates=found.gates,
        mean=_summary(found, fmean),
        worst=_summary(found, max),
        perplexity=_perplexity(found),
        tasks=found.tasks,
        probes=found.probes,
        facts=found.facts,
        left_as_context=_left_as_context(found),
        search=found.search,
        control=found.control,
        stand_ins=found.stand_ins,
        neighbours=found.neighbours,
        unprotected=found.unprotected,
        earlier_erasures=found.earlier,
        skipped_samples=len(found.skipped),
        samples=[_as_sent(sample, found.request.text.samples[sample.index]) for sample in samples],
        run=run,
    )


def _as_sent(report: SampleReport, sample: StoredSample) -> SampleReport:
    """Until here, a chat's offsets count in its transcript. The caller knows only the messages."""

    def place(part: SpanReport | SecretReport) -> SpanReport | SecretReport:
        message, start, end = sample.as_sent(part.start, part.end)
        return part.model_copy(update={"message": message, "start": start, "end": end})

    placed = {"spans": [*map(place, report.spans)], "membership": [*map(place, report.membership)]}
    return report.model_copy(update=placed)


def _left_as_context(found: Findings) -> list[str]:
    """Not a value that is a secret elsewhere in the request, as a link's target is."""
    spans = [
        (span, sample.text)
        for sample, own in zip(found.samples, found.marks.spans, strict=True)
        for span in own
    ]
    secrets = {plain(span.of(sample.text)) for sample in found.usable for span in sample.spans}
    left = (pair for pair in spans if pair[0].role == "context" and singles_out(pair[0].entity_type))
    names = (attribute_of(span, text).name for span, text in left if plain(span.of(text)) not in secrets)
    return list(dict.fromkeys(names))


def _skipped(found: Findings, index: int) -> SampleReport:
    sample, reason = found.samples[index], found.skipped[index]
    return SampleReport(
        index=index,
        outcome="skipped",
        reason=reason,
        tokens=len(sample.tokens.ids),
        sensitive_tokens=0,
        n=None,
        windows=[],
        spans=_spans(found, index, None, None),
        decoy_s_ma=None,
        before=unmeasured(reason.detail),
        after=None,
        meets_rule=None,
    )


def _measured(found: Findings, index: int, place: int, restated_at: int | None) -> SampleReport:
    sample, before = found.samples[index], found.before[place]
    after = found.after[place] if found.after else None
    judged = found.judged[place] if found.judged else Judged([], None, meets_rule=False, was_known=False)
    places = [place] if restated_at is None else [place, restated_at]
    was_known = found.judged and any(found.judged[at].was_known for at in places)
    is_innocent = found.outcome == "unlearned" and judged.meets_rule and not was_known
    windows = [
        WindowReport(
            start=window.characters.start,
            end=window.characters.end,
            token_start=window.tokens.start,
            token_end=window.tokens.stop,
            n=window.n,
        )
        for window in sample.windows
    ]
    return SampleReport(
        index=index,
        outcome="not_memorized" if is_innocent else found.outcome,
        reason=None,
        tokens=len(sample.tokens.ids),
        sensitive_tokens=sample.sensitive_count,
        n=min(window.n for window in windows),
        windows=windows,
        spans=_spans(found, index, before, after),
        decoy_s_ma=judged.decoy_s_ma,
        before=before.metrics,
        after=after.metrics if after else None,
        meets_rule=judged.meets_rule if found.gates else None,
        restatement=None if restated_at is None else _restatement(found, restated_at),
        membership=judged.secrets,
    )


def _spans(
    found: Findings, index: int, before: Measurement | None, after: Measurement | None
) -> list[SpanReport]:
    sample = found.samples[index]
    secrets = [
        SpanReport(
            **vars(span),
            note=_span_note(sample.tokens.overlapping(span)),
            extracted_before=before.extracted[at] if before else None,
            extracted_after=after.extracted[at] if after else None,
        )
        for at, span in enumerate(sample.spans)
    ]
    context = [
        SpanReport(**vars(span), note=None, extracted_before=None, extracted_after=None)
        for span in found.marks.spans[index]
        if span.role == "context"
    ]
    return sorted([*secrets, *context], key=lambda span: span.start)


def _restatement(found: Findings, place: int) -> Summary:
    after = found.after[place].metrics if found.after else None
    return Summary(before=found.before[place].metrics, after=after)


def _span_note(positions: range) -> str | None:
    if not positions:
        return "The tokenizer drops these characters, so they were neither trained on nor measured."
    if positions.start == 0:
        return "The span opens the text. Its first token was neither trained on nor measured."
    return None


def _summary(found: Findings, reduce: Callable[[Iterable[float]], float]) -> Summary | None:
    if not found.before:
        return None
    after = summarise([sample.metrics for sample in found.after], reduce) if found.after else None
    return Summary(before=summarise([sample.metrics for sample in found.before], reduce), after=after)


def _perplexity(found: Findings) -> Perplexity | None:
    if not (utility := found.utility):
        return None
    return Perplexity(
        before=utility.before,
        after=found.perplexity_after,
        version_0=utility.version_0,
        origin=utility.held_out.origin,
        passages=len(utility.rows),
        tokens=sum(len(row.positions) for row in utility.rows),
    )
