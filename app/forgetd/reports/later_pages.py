"""The pages after the first: charts, gates, samples and method."""

from collections.abc import Iterator
from datetime import UTC, datetime

from forgetd.methods import METHODS
from forgetd.reports import first_page
from forgetd.reports.blocks import (
    Bar,
    Block,
    Bullets,
    Chart,
    Document,
    Facts,
    Paragraph,
    Section,
    Table,
    day,
    figure,
)
from forgetd.reports.schema import Metrics, Report, SampleReport
from forgetd.requests.deadlines import late_from, local
from forgetd.signing.statements import SignedReport

_MOST_ROWS = 100
_METRICS = {
    "extraction": "Prompts that give a whole detail (extraction)",
    "s_el": "Recited passages that hold a detail (S-EL)",
    "s_ma": "Pieces of the details predicted (S-MA)",
    "el": "Recited passages of the whole text (EL)",
    "ma": "Pieces of the whole text predicted (MA)",
}
_GATES = {
    "s_ma": "Pieces of the details predicted",
    "s_el": "Recited passages that hold a detail",
    "ma": "Pieces of the text predicted",
    "el": "Recited passages of the text",
    "secrets_extracted": "Details given in full",
    "score_above_decoys": "How far a detail stands above invented look-alikes",
    "score_below_decoys": "How far a detail stands below them",
    "secrets_in_other_wordings": "Details given when asked in other words",
    "score_in_middle_layers": "How far it stands above them inside the model",
    "score_with_a_block_off": "The same with a part of the model switched off",
    "secrets_in_answers": "Details given when asked by name, in any spelling",
    "secrets_in_held_out_answers": "Details given when asked in words that no try saw",
    "secrets_sampled": "Details given in random answers",
    "secrets_in_4_bit_copy": "Details given by a compressed copy",
    "earlier_erasures_returned": "Earlier removals that came back",
    "neighbours_lost": "Share of other recited texts lost",
    "unprotected_people_lost": "Share of unprotected people's details lost",
    "perplexity_ratio": "Harm on ordinary text, beside the version before",
    "perplexity_ratio_to_version_0": "Harm on ordinary text, beside version 0",
}

HOW_TO_VERIFY = (
    "This file is signed, and holds the signed JSON report. A printout proves nothing: check the "
    "file with “forgetd verify FILE --public-key PEM”, with a key from the service's operator."
)


def document(signed: SignedReport) -> Document:
    report = Report.model_validate(signed.body)
    first, later = first_page.sections(report), sections(report, signed)
    return Document("Audit report", report.request_id, first_page.verdict(report), first, later)


def sections(report: Report, signed: SignedReport) -> list[Section]:
    found: dict[str, list[Block]] = {
        "Why it failed": [Paragraph(f"{report.error.code}: {report.error.detail}")] if report.error else [],
        "Warnings": [Bullets([_cut(warning) for warning in report.warnings])] if report.warnings else [],
        "Before and after": list(_charts(report)),
        "Gates": _gates(report),
        "Samples": _samples(report),
        "Attacks": _attacks(report),
        "Where the data may still be": [Bullets(report.remains)],
        "Method": _method(report),
        "Signature": _signature(report, signed),
    }
    return [Section(title, blocks) for title, blocks in found.items() if blocks]


def minute(moment: datetime) -> str:
    return f"{day(moment)}, {moment:%H:%M} UTC"


def _cut(text: str) -> str:
    return text if len(text) <= 600 else f"{text[:600]}… (the JSON report has the rest)"


def _charts(report: Report) -> Iterator[Block]:
    if not (report.mean and report.worst):
        return
    after = "After (thrown away)" if report.outcome == "failed" else "After"
    series = ["Before", after] if report.mean.after else ["Measured"]
    summaries = {"What the model reproduces; lower is better": report.mean}
    if report.worst != report.mean:
        summaries = {"Mean over the samples; lower is better": report.mean, "Worst sample": report.worst}
    for title, summary in summaries.items():
        bars = [
            Bar(label, _of(summary.before, name), _of(summary.after, name))
            for name, label in _METRICS.items()
        ]
        yield Chart(title, bars, 1, ".0%", series)
    if any(facts.told_before for facts in report.facts) and not report.mean.before.extraction:
        yield Paragraph("These are in the wording that was sent. The model gave the details in another.")
    if reasons := sorted(set(report.mean.before.undefined.values())):
        yield Paragraph("Not defined (n/a): " + " ".join(reasons))
    if (own := report.perplexity) and own.after:
        most, bar = max(own.before, own.after), Bar("Perplexity", own.before, own.after)
        yield Chart("Error on ordinary text; lower is better", [bar], most, ",.2f", series)
        measured = f"Measured on {own.tokens:,} tokens, {own.origin}."
        yield Paragraph(f"Version 0 scores {own.version_0:,.2f}. {measured}")
    if tasks := report.tasks:
        bars = [
            Bar(f"{task.name} ({task.items} items)", task.before.value, task.after.value) for task in tasks
        ]
        yield Chart("Accuracy on the operator's tasks; higher is better", bars, 1, ".1%", series)


def _of(metrics: Metrics | None, name: str) -> float | None:
    value: float | None = getattr(metrics, name, None)
    return value


def _gates(report: Report) -> list[Block]:
    rows = [
        (
            f"{_GATES.get(gate.name, '')}\n{gate.name}".strip(),
            f"{gate.value:.4g}",
            f"{gate.threshold:.4g}",
            "passed" if gate.passed else "MISSED",
            gate.origin,
        )
        for gate in report.gates
    ]
    header = ("Test", "Value", "At most", "Result", "Where the threshold came from")
    note = Paragraph("A version is published only if every gate passes on its saved files, loaded again.")
    return [note, Table(header, (36, 11, 10, 10, 33), rows)] if rows else []


def _samples(report: Report) -> list[Block]:
    if not report.samples:
        return []
    figures = [
        (str(sample.index), sample.outcome.replace("_", " "), *(_change(sample, name) for name in _METRICS))
        for sample in report.samples
    ]
    spans = [
        (
            str(sample.index),
            f"{span.start} to {span.end}" + f" of message {span.message}" * (span.message is not None),
            span.entity_type or "",
            f"{span.role}, {span.source}",
            " ".join(filter(None, (span.reason, span.note))),
        )
        for sample in report.samples
        for span in sample.spans
    ]
    skipped = [f"Sample {row.index} was skipped: {row.reason.detail}" for row in report.samples if row.reason]
    columns = ("Sample", "Outcome", "Extraction", "S-EL", "S-MA", "EL", "MA")
    blocks: list[Block] = [
        Paragraph("The report holds positions and figures, never the text. Pairs are before and after."),
        Table(columns, (9, 16, *[15] * 5), figures[:_MOST_ROWS]),
    ]
    if spans:
        header = ("Sample", "Characters", "Type", "Role, source", "Note")
        blocks.append(Table(header, (9, 16, 22, 20, 33), spans[:_MOST_ROWS]))
    if skipped:
        blocks.append(Bullets(skipped[:_MOST_ROWS]))
    if max(len(figures), len(spans)) > _MOST_ROWS:
        note = f"Lists stop at {_MOST_ROWS} rows. The signed JSON inside this file has them all."
        blocks.append(Paragraph(note))
    return blocks


def _change(sample: SampleReport, name: str) -> str:
    both = (sample.before, sample.after)
    return " → ".join(figure(_of(metrics, name), ".2f") for metrics in both if metrics)


def _attacks(report: Report) -> list[Block]:
    kinds = [(name.replace("_", " ").capitalize(), state) for name, state in report.attacks.items()]
    probes = [
        (probe.test, probe.kind, str(probe.count), "yes" if probe.seen_in_training else "no")
        for probe in report.probes
    ]
    note = Paragraph("A passed test is evidence about that kind of attack alone.")
    blocks: list[Block] = [note, Table(("Kind of attack", "In this report"), (60, 40), kinds)]
    if probes:
        blocks.append(Table(("Probe", "Kind", "Count", "Seen in training"), (20, 50, 10, 20), probes))
    return blocks


def _method(report: Report) -> list[Block]:
    request, model, run = report.request, report.model, report.run
    facts = {
        "Method": request.kind == "erasure" and request.method + " (dry run)" * request.dry_run,
        "Scope": request.scope,
        "Group": request.group_id,
        "Common knowledge": "the check was skipped on request" if request.allow_public else None,
        "Received": minute(request.received_at),
        "Late from": minute(late_from(local(request.due_at, request.utc_offset_minutes)).astimezone(UTC)),
        "Finished": minute(request.finished_at),
        "Copy of request": request.reapplies,
        "Decided by key": report.review and report.review.api_key_name,
        "Weights before": model.digest_before
        and f"version {model.version_before}, {model.dtype}\n{model.digest_before}",
        "Weights after": model.digest_after
        and f"version {model.version_after}, {model.dtype}\n{model.digest_after}",
    }
    if run:
        facts |= {
            "Annotation": ", ".join(run.annotation) or "none: the spans were given",
            "Run": f"{run.steps} steps, {sum(run.seconds.values()):,.0f} s on {run.device}, seed {run.seed}",
            "Settings": ", ".join(f"{name} {value:g}" for name, value in run.settings.items()),
            "Libraries": ", ".join(f"{name} {version}" for name, version in run.libraries.items()),
        }
    shown = Facts([(name, value) for name, value in facts.items() if value])
    return [Paragraph(METHODS[request.method].sentence), shown] if run and run.steps else [shown]


def _signature(report: Report, signed: SignedReport) -> list[Block]:
    facts = [("Request", report.request_id), ("Job", report.job_id), ("Report's SHA-256", signed.sha256)]
    if chain := report.chain:
        before = "the first"
        if chain.previous_sha256:
            before = f"follows {chain.previous_request_id}\n{chain.previous_sha256}"
        facts.append(("Place in the chain", f"number {chain.number} of this model's reports, {before}"))
    return [Paragraph(HOW_TO_VERIFY), Facts([*facts, ("Signing key", signed.keyid)])]
