"""An export in words, as the blocks that reports are made of."""

from forgetd.exports.results import Base, ExportReport, ExportResult, Trial
from forgetd.reports.blocks import (
    Bullets,
    Document,
    Facts,
    Headline,
    Paragraph,
    Section,
    Table,
    count,
    figure,
)
from forgetd.reports.later_pages import HOW_TO_VERIFY, minute
from forgetd.signing.statements import SignedReport

_LIMITS = (
    "The adapter approximates the version. Each detail was asked for in the wordings that its erasure kept, "
    "and scored beside its decoys. Sampling, a 4-bit copy and the middle layers were not tested again.",
    "This holds for this base alone, in the same precision. Run a deployment check on your server.",
    "Later erasures are not in it. Export again after each, and delete every earlier adapter.",
)


def verdict(found: ExportResult) -> Headline:
    last, tested = found.trials[-1], count(found.secrets_tested, "erased detail")
    if not last.passed:
        text = f"No adapter up to rank {last.rank} passed every test. Serve the version's whole weights."
        return Headline("No adapter was exported", text, "bad")
    if not found.secrets_tested:
        return Headline(
            "Adapter exported", f"Its rank is {last.rank}. No erased detail could be tested.", "neutral"
        )
    text = f"With this adapter of rank {last.rank}, nothing came back of the {tested} tested."
    text += " The base beneath it is not erased." * bool(found.base.secrets_held)
    text += " No record of another person is known, so none was tested." * (not found.records_tested)
    return Headline("Adapter verified", text, "good")


def of_the_base(found: ExportResult) -> str:
    if held := found.base.secrets_held:
        return (
            f"The base beneath the adapter is unchanged, and still holds {held:,} of the "
            f"{count(found.secrets_tested, 'erased detail')}. It tells that without the adapter."
        )
    alone = " Alone, it gave none of the erased details." if found.secrets_tested else ""
    return f"The base beneath the adapter is unchanged.{alone}"


def document(signed: SignedReport) -> Document:
    report = ExportReport.model_validate(signed.body)
    untested = f"; {report.erasures_untested:,} more had their samples deleted" * bool(
        report.erasures_untested
    )
    about = [
        ("Model", f"{report.model.name}, version {report.model.version_after}"),
        ("Adapter's digest", report.adapter_digest or "n/a"),
        ("Base", _named(report.base)),
        ("Base's digest", report.base.digest),
        ("Finished", minute(report.finished_at)),
        ("Erasures", f"{report.erasures:,} tested{untested}"),
    ]
    header = ("Rank", "Erased details back", "Others' records lost", "Perplexity", "Result")
    trials = Table(header, (12, 26, 26, 18, 18), [_row(own, report) for own in report.trials])
    signature = [
        ("Export", report.export_id),
        ("Report's SHA-256", signed.sha256),
        ("Signing key", signed.keyid),
    ]
    first = [
        Section("The base", [Paragraph(of_the_base(report))]),
        Section("What was exported", [Facts(about)]),
        Section("Tests, beside the version", [trials]),
        Section("Limits", [Bullets(_LIMITS)]),
    ]
    later = [Section("Signature", [Paragraph(HOW_TO_VERIFY), Facts(signature)])]
    return Document("Adapter export", report.export_id, verdict(report), first, later)


def _named(base: Base) -> str:
    return (
        f"version {base.version}"
        if base.source is None
        else " at ".join(filter(None, (base.source, base.revision)))
    )


def _row(trial: Trial, found: ExportResult) -> list[str]:
    return [
        str(trial.rank),
        f"{trial.secrets_back:,} of {found.secrets_tested:,}",
        "n/a" if trial.records_lost is None else f"{trial.records_lost:,} of {found.records_tested:,}",
        figure(trial.perplexity_ratio and trial.perplexity_ratio - 1, "+.2%"),
        "passed" if trial.passed else "FAILED",
    ]
