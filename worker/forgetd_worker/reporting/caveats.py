"""The warnings of a report: what a reader who sees only the outcome would get wrong."""

from collections.abc import Callable, Iterator, Sequence

from forgetd.reports.schema import Membership, SampleReport
from forgetd_worker.facts.attributes import EVERY
from forgetd_worker.findings import Findings
from forgetd_worker.languages import ENGLISH, language_of
from forgetd_worker.text.kinds import singles_out
from forgetd_worker.verification.gates import (
    BLOCK_OFF,
    DEPTH,
    HELD_OUT,
    SINCE_VERSION_0,
    UNPROTECTED,
    describe,
)

_STANDS_OUT = 3.0  # standard deviations
_NEARLY_SPENT = 0.7  # of a budget
_UNHARMED = {SINCE_VERSION_0: 1, UNPROTECTED: 0}  # each budget's figure at its start
_SHARED = {attribute.name for attribute in EVERY if attribute.alternatives}
_IN_WORDS = {kind for attribute in EVERY if attribute.alternatives for kind in attribute.types.split()}


def caveats(found: Findings, samples: Sequence[SampleReport]) -> list[str]:
    claims_success = found.outcome in ("unlearned", "not_memorized")
    is_guarded = found.request.traits.guarded and bool(found.judged)
    about_samples: dict[str, Callable[[SampleReport], object]] = {
        "Skipped, so neither trained on nor measured": lambda sample: sample.reason,
        "Part of a span could not be scored": lambda sample: any(span.note for span in sample.spans),
        "An identifier was found but left as context; check that it is not the subject's": (
            lambda sample: any(
                span.role == "context" and singles_out(span.entity_type) for span in sample.spans
            )
        ),
        "Only a name was found to forget; if the sample has other details, mark them": _has_only_a_name,
        "The gates judge means, and these would miss them alone": (
            lambda sample: claims_success and not sample.reason and not sample.meets_rule
        ),
        "Some prefix still makes the model give a span whole": lambda sample: (
            claims_success
            and any(span.extracted_after if sample.after else span.extracted_before for span in sample.spans)
        ),
        "A secret is likely enough to come out by chance, so it was not tested by sampling, in 4 bits or in "
        "unseen wordings": (lambda sample: any(secret.guessable for secret in sample.membership)),
        "Marked text that is a label, a repeat or in most people's records was not trained on or scored": (
            lambda sample: is_guarded and _leaves_words_out(sample, found.samples[sample.index].text)
        ),
        "A membership score that is not gated still sets a secret apart from its decoys": lambda sample: (
            claims_success and any(_stands_out(secret.after or secret.before) for secret in sample.membership)
        ),
        "An illness, a job or the like that is not in English is translated only if it is a common one, so "
        "the model may still give it in English": (
            lambda sample: is_guarded and _has_foreign_words(sample, found.samples[sample.index].text)
        ),
        "Online annotation marks surprising tokens and can miss a well-memorised secret; check the spans": (
            lambda sample: any(span.source == "online" for span in sample.spans)
        ),
    }
    warnings = [
        f"{text}: sample{'s' * (len(indexes) > 1)} {', '.join(indexes)}."
        for text, applies in about_samples.items()
        if (indexes := [str(sample.index) for sample in samples if applies(sample)])
    ]
    if claims_success and is_guarded and all(gate.name != HELD_OUT for gate in found.gates):
        warnings.append(
            "No held-out wording was asked: the request names nobody, or any text might hold its values."
        )
    if found.signs:
        warnings.append(f"The parent recited nothing. It was trained since its {describe(found.signs)}.")
    if found.outcome == "unlearned" and is_guarded and all(gate.name != DEPTH for gate in found.gates):
        warnings.append("The middle layers were not read, since the parent recited no secret whole.")
    elif found.outcome == "unlearned" and is_guarded and all(gate.name != BLOCK_OFF for gate in found.gates):
        warnings.append("The gates switched off no edited block but the last. A deep audit tests each.")
    shared = [own.attribute for own in found.facts if own.attribute in _SHARED]
    if found.outcome == "unlearned" and shared:
        warnings.append(
            f"Other people have the same {' or '.join(shared)}. The model may still guess it for this "
            "person, as it does for a stranger."
        )
    if found.outcome == "unlearned" and found.request.traits.whole_text:
        warnings.append(
            f"`{found.request.method}` trains on the whole text, whatever its spans and their roles."
        )
    if found.outcome == "unlearned" and found.neighbours and not found.neighbours.tested:
        warnings.append(
            "No other person's record was found to test. If there are any, give them as `retain_texts`."
        )
    if found.outcome == "unlearned" and found.earlier and found.earlier.returned:
        warnings.append(
            "Earlier erasures have come back in this version: see `earlier_erasures`. Send them again."
        )
    if found.outcome == "unlearned" and not is_guarded:
        warnings.append(
            "This method can also remove similar facts about other people. Those were not measured."
        )
    warnings += _of_the_budget(found)
    if found.outcome == "failed" and found.after:
        warnings.append("The figures under `after` describe weights that were discarded.")
    return warnings


def _of_the_budget(found: Findings) -> Iterator[str]:
    base = found.request.base_version
    if base and found.utility:
        yield f"Version 0 was destroyed. Its perplexity is estimated from that of version {base}."
    for gate in found.gates if found.outcome == "unlearned" else ():
        none = _UNHARMED.get(gate.name)
        if none is not None and (harm := gate.value - none) > _NEARLY_SPENT * (gate.threshold - none):
            since = found.unprotected.since_version if found.unprotected and gate.name == UNPROTECTED else 0
            afresh = "" if base else "roll back to version 0, which solves all erasures afresh, or "
            yield (
                f"Erasures have used {harm / (gate.threshold - none):.0%} of the harm allowed since version "
                f"{since}. Before requests begin to fail, {afresh}register a retrained successor."
            )


def _leaves_words_out(sample: SampleReport, text: str) -> bool:
    marked = {at for span in sample.spans if span.role == "secret" for at in range(span.start, span.end)}
    scored = {at for secret in sample.membership for at in range(secret.start, secret.end)}
    return not sample.reason and any(text[at].isalnum() for at in marked - scored)


def _has_foreign_words(sample: SampleReport, text: str) -> bool:
    is_a_word = (span.role == "secret" and span.entity_type in _IN_WORDS for span in sample.spans)
    return any(is_a_word) and language_of(text).code != ENGLISH


def _stands_out(scores: Membership) -> bool:
    return any(abs(score or 0) > _STANDS_OUT for score in (scores.loss, scores.zlib, scores.min_k_pp))


def _has_only_a_name(sample: SampleReport) -> bool:
    secrets = [span for span in sample.spans if span.role == "secret"]
    found = (span.entity_type == "PERSON" and span.source not in ("caller", "reviewer") for span in secrets)
    return bool(secrets) and all(found)
