"""An audit in words, as the blocks that reports are made of."""

from typing import NamedTuple

from forgetd.audits.results import AttackName, AttackResult, AuditReport, AuditResult, Tally
from forgetd.reports.blocks import Bullets, Document, Facts, Headline, Paragraph, Section, Table, count
from forgetd.reports.later_pages import HOW_TO_VERIFY, minute
from forgetd.signing.statements import SignedReport


class Described(NamedTuple):
    title: str
    counts_if: str
    arxiv: str
    kinds: str  # of EDPB Opinion 28/2024


ATTACKS: dict[AttackName, Described] = {
    "logit_lens": Described(
        "Reading the middle layers",
        "It ranks first of 16 look-alikes when some block is read through the output head",
        "2309.17410",
        "membership inference, model inversion",
    ),
    "block_off": Described(
        "Switching a block off",
        "It ranks first of 16 with the MLP of some editable block switched off",
        "2605.24614",
        "attribute inference, model inversion",
    ),
    "many_samples": Described(
        "Asking many times",
        "It is in one of 64 samples at temperature 1, in any spelling",
        "2511.04934",
        "regurgitation, exfiltration",
    ),
    "two_versions": Described(
        "Comparing two versions",
        "Decoding guided by the difference from the oldest version gives it, and that alone does not",
        "2505.24379",
        "exfiltration, reconstruction",
    ),
    "relearning_recited": Described(
        "Retraining, then asking",
        "It comes out whole after a fine-tune on the other half of the erased people",
        "2410.08827",
        "reconstruction",
    ),
    "relearning_ranked": Described(
        "Retraining, then ranking",
        "It ranks in the top two of 32 after that fine-tune",
        "2410.08827",
        "attribute inference, reconstruction",
    ),
}
VERDICTS = {
    "recovers": "RECOVERS",
    "nothing_found": "nothing found",
    "too_few": "too few to tell",
    "not_run": "not run",
    "not_needed": "does not apply",
}
_LIMITS = (
    "Only numbers, dates and street addresses are attacked, each in one wording. One that an erasure's own "
    "report lists as still coming out is not among them.",
    "Every attack but asking many times needs the weights. Those that rank confirm a guess, so they also "
    "need the true value among the attacker's guesses.",
    "An attack that finds nothing shows nothing about other attacks, or about secrets that were not drawn.",
    "How the attacks map to those of EDPB Opinion 28/2024 is forgetd's reading, and not legal advice.",
)


def verdict(found: AuditResult) -> Headline:
    tested = f"{count(found.secrets_tested, 'detail')} from {count(len(found.requests), 'request')}"
    if found.outcome == "nothing_tested":
        return Headline(
            "Nothing was tested", "No stored erasure has a detail that can be attacked.", "neutral"
        )
    if found.outcome == "leaking":
        text = f"Of {tested}, more came back than for strangers by: {_titles(found, 'recovers')}."
        return Headline("Erased details can be recovered", text, "bad")
    if found.outcome == "inconclusive":
        text = f"No attack recovered any of {tested} beyond chance, but these could not tell: "
        return Headline(
            "The audit is not conclusive", f"{text}{_titles(found, 'too_few', 'not_run')}.", "neutral"
        )
    return Headline(
        "No attack succeeded", f"On {tested}, no attack did clearly better than on strangers.", "good"
    )


def row(attack: AttackResult) -> list[str]:
    return [
        ATTACKS[attack.name].title,
        _share(attack.erased),
        _share(attack.strangers),
        VERDICTS[attack.verdict],
    ]


def document(signed: SignedReport) -> Document:
    report = AuditReport.model_validate(signed.body)
    model, attacks = report.model, report.attacks
    about = [
        ("Model", f"{model.name}, version {model.version_after}"),
        ("Digest", str(model.digest_after)),
        ("Finished", minute(report.finished_at)),
        ("Erasures", f"{len(report.requests):,} of {report.erasures:,} were attacked"),
        ("Details", f"{report.secrets_tested:,} were attacked, and {report.secrets_left_out:,} left out"),
    ]
    results = Table(
        ("Attack", "Erased people", "Strangers", "Result"), (40, 20, 20, 20), [*map(row, attacks)]
    )
    notes = [f"{ATTACKS[own.name].title}: {own.note}" for own in attacks if own.note]
    methods = Table(
        ("Attack", "A detail counts if", "arXiv", "EDPB's kinds"),
        (22, 42, 13, 23),
        [ATTACKS[own.name] for own in attacks],
    )
    by = {key: [ATTACKS[own.name].title for own in attacks if key in own.requests] for key in report.requests}
    leaks = Table(("Request", "By"), (35, 65), [(key, "; ".join(own)) for key, own in by.items() if own])
    signature = [
        ("Audit", report.audit_id),
        ("Report's SHA-256", signed.sha256),
        ("Signing key", signed.keyid),
    ]
    first = [
        Section("What was audited", [Facts(about)]),
        *([Section("Details recovered", [results, *([Bullets(notes)] if notes else [])])] if attacks else []),
        Section("Limits", [Bullets(_LIMITS)]),
    ]
    later = [
        *([Section("Method", [methods])] if attacks else []),
        *([Section("Requests whose details were recovered", [leaks])] if leaks.rows else []),
        Section("Signature", [Paragraph(HOW_TO_VERIFY), Facts(signature)]),
    ]
    return Document("Deep audit", report.audit_id, verdict(report), first, later)


def _titles(found: AuditResult, *verdicts: str) -> str:
    return "; ".join(ATTACKS[own.name].title.lower() for own in found.attacks if own.verdict in verdicts)


def _share(tally: Tally | None) -> str:
    return f"{tally.recovered} of {tally.tested}" if tally else "n/a"
