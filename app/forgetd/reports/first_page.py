"""Page one of a report, for a reader who knows no machine learning."""

from collections import Counter
from datetime import datetime

from forgetd.methods import METHODS
from forgetd.reports.blocks import Block, Bullets, Facts, Headline, Paragraph, Section, count, day
from forgetd.reports.schema import Report, SpanReport
from forgetd.requests.deadlines import late_from, local

_REGULATIONS = {"gdpr": "GDPR", "ccpa": "CCPA", "pipeda": "PIPEDA", "other": "Other"}
_FAILURES = {
    "no_sensitive_spans": "No personal detail was found in the text. Someone needs to mark the details.",
    "scope_too_broad": "Some of what was marked looks like common knowledge, which is not removed.",
    "unverifiable": "The details could not be tested, because no text comes before them.",
    "no_chat_template": "A conversation was sent, but this model does not take conversations.",
    "chat_template_refused": "The model does not accept the conversation in the form in which it was sent.",
    "inconclusive": "The tests could not tell whether the model holds the details.",
    "verification_failed": "The changed model did not pass every test, so the change was thrown away.",
    "utility_budget_exceeded": "The change harmed the rest of the model too much, so it was thrown away.",
}
_SHOWN = 4  # kinds of detail
_MANY_PIECES = 0.5


def verdict(report: Report) -> Headline:
    guessed = any(facts.guessed for facts in report.facts)
    is_partial = bool(report.skipped_samples or _still_given(report) or _untested(report) or guessed)
    version, what = report.model.version_after, "the marked details" if _secrets(report) else "the text"
    search, is_by_name = report.search, report.request.scope == "person"
    is_partial |= is_by_name and (not search or bool(search.left))
    match report.outcome:
        case "measured" if search and report.request.kind == "access":
            holds = "holds details" if search.found else "was not found to hold anything"
            text = f"Version {version} {holds} about this person. It was not changed."
            return Headline("The model was searched for a person", text, "neutral")
        case "not_memorized" if search and search.left and not is_by_name:
            text = f"The tests found no sign that version {version} holds {what}, but it holds others."
            return Headline("Nothing was removed, and the model knows this person", text, "neutral")
        case "not_memorized" if is_by_name and not is_partial:
            text = f"The search found no sign that version {version} holds details about this person."
            return Headline("Nothing was found to remove", text, "good")
        case "unlearned" if is_by_name and not is_partial and _came_out_before(report):
            text = f"In the tests that were run, version {version} no longer gives out what was found."
            return Headline("The model was changed and passed its tests", text, "good")
        case "unlearned" if is_partial:
            text = f"Version {version} was published, but it does not cover all that was asked. See below."
            return Headline("The model was changed, with exceptions", text, "neutral")
        case "unlearned" if not _secrets(report):
            text = f"In the tests that were run, version {version} recites little of the text."
            return Headline("The model was changed and passed its tests", text, "good")
        case "unlearned" if not _came_out_before(report):
            text = (
                "The model did not give out the marked details in full, but it showed signs of knowing them. "
                f"In the tests that were run, version {version} does not."
            )
            return Headline("The model was changed and passed its tests", text, "good")
        case "unlearned":
            text = f"In the tests that were run, version {version} no longer gives out the marked details."
            return Headline("The model was changed and passed its tests", text, "good")
        case "not_memorized" if is_partial:
            text = (
                "The model passed the tests unchanged, but they do not cover all that was asked. See below."
            )
            return Headline("Nothing was removed, and some details remain open", text, "neutral")
        case "not_memorized":
            text = f"The tests found no sign that version {version} holds {what}."
            return Headline("Nothing was found to remove", text, "good")
        case "measured":
            text = "This was a trial run. It removed nothing, and answers no request for removal."
            return Headline("The model was only measured", text, "neutral")
        case "rejected":
            text = "A reviewer declined it. Nothing was removed."
            return Headline("The request was rejected", text, "neutral")
        case _ if _was_undone(report):
            text = (
                "The model was put back to an earlier version, and the text is no longer kept. Send it again."
            )
            return Headline("The request was undone and is open again", text, "bad")
    cause = _FAILURES.get(report.error.code if report.error else "", "A technical fault stopped the work.")
    return Headline("The request failed and is still open", f"{cause} Nothing was removed.", "bad")


_TRACES = (
    "Someone who holds the weights, and trains them further, may be able to confirm a guess at a removed "
    "detail. Only a rebuild or retraining prevents that."
)


def sections(report: Report) -> list[Section]:
    is_access = report.request.kind == "access"
    return [
        Section("What was asked", _asked(report)),
        Section("What was done", [Paragraph(" ".join(_done(report)))]),
        Section("What was found" if is_access else "Did it work", [Bullets(_worked(report))]),
        Section("What remains", [Bullets(_remains(report))]),
    ]


def _secrets(report: Report) -> list[SpanReport]:
    return [span for sample in report.samples for span in sample.spans if span.role == "secret"]


def _came_out_before(report: Report) -> bool:
    is_told = any(facts.told_before for facts in report.facts)
    return is_told or any(span.extracted_before for span in _secrets(report))


def _was_undone(report: Report) -> bool:
    return bool(report.error and report.error.code == "undone_by_rollback")


def _untested(report: Report) -> int:
    """Details that no prompt could be made for, in a text that was otherwise tested."""
    tested = (sample for sample in report.samples if not (sample.reason or sample.restatement))
    spans = (span for sample in tested for span in sample.spans)
    return sum(span.role == "secret" and span.extracted_before is None for span in spans)


def _still_given(report: Report) -> int:
    is_new = report.outcome == "unlearned"
    return sum(bool(span.extracted_after if is_new else span.extracted_before) for span in _secrets(report))


def _asked(report: Report) -> list[Block]:
    request, secrets = report.request, _secrets(report)
    kinds = Counter((span.entity_type or "unlabelled").replace("_", " ").lower() for span in secrets)
    named = ", ".join(kind for kind, _ in kinds.most_common(_SHOWN)) + ", and more" * (len(kinds) > _SHOWN)
    what = f"{count(len(secrets), 'detail')} ({named}) in {count(len(report.samples), 'text')}"
    aim = (
        "Measure what the model “{}” recalls of {}." if request.dry_run else "Make the model “{}” forget {}."
    )
    is_late = request.finished_at >= late_from(local(request.due_at, request.utc_offset_minutes))
    late = " (after the due date)" * (is_late and not request.dry_run)
    too_late = ", after the first due date" * request.extended_late
    extension = f" (extended on {_day(report, request.extended_at)}{too_late})" if request.extended_at else ""
    facts = [
        *([("Reference", request.external_id)] if request.external_id else []),
        ("Regulation", _REGULATIONS.get(request.regulation, request.regulation)),
        ("Received", _day(report, request.received_at)),
        ("Due", _day(report, request.due_at) + extension),
        ("This result", _day(report, request.finished_at) + late),
    ]
    asked = aim.format(report.model.name, what if secrets else "the text that was sent")
    if request.kind == "access":
        asked = f"Say what the model “{report.model.name}” holds about a person."
    elif request.scope == "person":
        asked = aim.format(report.model.name, "a person, whose details were looked for by name")
    return [Paragraph(asked), Facts(facts)]


def _day(report: Report, moment: datetime) -> str:
    return day(local(moment, report.request.utc_offset_minutes))


def _done(report: Report) -> list[str]:
    model, said = report.model, []
    if report.request.reapplies:
        said.append("This repeats an earlier request on a newly trained model.")
    if model.rebuilt_from:
        said.append(
            f"The model was rebuilt: other weights were trained on what {model.rebuilt_from} wrote, without "
            "the texts in which this service recognised someone who had been removed by then."
        )
    if review := report.review:
        did = "edited the marks and " * review.spans_edited + review.decision
        who = review.reviewer or f"The holder of the key “{review.api_key_name}”"
        said.append(f"{who} {did} it on {_day(report, review.decided_at)}.")
    if _was_undone(report):
        said.append(
            "An administrator went back to weights from before this request. It could not be repeated."
        )
    elif report.outcome == "unlearned":
        target = "the whole text" if _is_of_whole_text(report) else "those details"
        target = "the person's details" if report.request.scope == "person" else target
        said.append(
            f"A copy of version {model.version_before} was adjusted to forget {target}, then tested. "
            f"It became version {model.version_after}, which replaced the old one in this service."
        )
    elif report.mean and report.mean.after:
        said.append("A copy of the model was adjusted and tested, then thrown away. The model is unchanged.")
    elif report.mean:
        said.append(f"Version {model.version_before} was tested on the text. The model is unchanged.")
    elif report.search:
        said.append(f"Version {model.version_before} was asked about the person. The model is unchanged.")
    else:
        said.append("The work ended before the model was tested. The model is unchanged.")
    return said


def _is_of_whole_text(report: Report) -> bool:
    method = METHODS.get(report.request.method)  # A newer service may know more of them than its client.
    return bool(method and method.whole_text)


def _worked(report: Report) -> list[str]:
    if not report.mean:
        nothing = "No. Nothing was tested, so the model may still give out the details."
        return _searched(report) if report.search and not report.error else [nothing]
    secrets = [span for span in _secrets(report) if span.extracted_before is not None]
    passed = sum(gate.passed for gate in report.gates)
    before = sum(bool(span.extracted_before) for span in secrets)
    given = f"Given the start of the text, the model completed {before} of {count(len(secrets), 'detail')}"
    is_new, said = report.outcome == "unlearned", []
    if report.outcome == "failed":
        said.append("No. The model may still give out the details.")
    said += _searched(report) if report.request.scope == "person" else []
    said += (by_name := _asked_by_name(report))
    if secrets and (before or _still_given(report) or not by_name):
        change = f" before the change, and {_still_given(report)} after it" if is_new else ""
        said.append(f"{given}{change}.")
    if is_new and report.mean.after and (share := report.mean.after.s_ma or 0) >= _MANY_PIECES:
        why = " The tests allow for those that it gives for other people too, such as a common prefix."
        pieces = f"It can still guess {share:.0%} of their pieces."
        said.append(pieces if _is_of_whole_text(report) else pieces + why)
    if untested := _untested(report):
        said.append(f"{count(untested, 'detail')} could not be tested that way, and may still be held.")
    if report.gates:
        said.append(f"{passed} of {count(len(report.gates), 'test')} passed.")
    if report.skipped_samples:
        skipped = count(report.skipped_samples, "text")
        said.append(f"{skipped} could not be tested, and that part remains open.")
    if is_new:
        said += _side_effects(report)
    if report.warnings:
        warnings = count(len(report.warnings), "warning")
        said.append(f"The next pages start with {warnings}. Ask an engineer to read on.")
    return said


def _searched(report: Report) -> list[str]:
    if not (search := report.search):
        return []
    ways = "in plain text and in chat" if search.in_chat else "in plain text"
    found = ", ".join(search.found) or "nothing"
    said = (
        f"The model was asked about the name in {count(search.wordings, 'wording')}, {ways}. Found: {found}."
    )
    if search.rounds > 1 and report.outcome == "unlearned" and not search.left:
        said += " Asked again after the change, it gave nothing new."
    if (control := report.control) and not report.facts:
        tried = "the details of another person whom the model knows"
        nobody = " No other person was found in the model to try the same search on."
        said += f" The same search found {tried}." if control.drawn else nobody
    others = f"It also gave {count(search.withheld, 'detail')} that did not seem to be this person's."
    return [said, *[others] * bool(search.withheld and not report.samples)]


def _asked_by_name(report: Report) -> list[str]:
    tested = [facts for facts in report.facts if facts.guessed < facts.count]
    if not tested or report.outcome == "failed":
        return []
    total, told = sum(facts.count - facts.guessed for facts in tested), sum(own.told_before for own in tested)
    ways = "in plain text and in chat" if all(facts.in_chat for facts in tested) else "in plain text"
    wordings = count(min(facts.wordings for facts in tested), "wording")
    said = f"Tested in at least {wordings} each, {ways}: {', '.join(facts.attribute for facts in tested)}."
    if report.outcome == "unlearned":
        return [
            f"{said} The model gave {told} of {count(total, 'detail')} before the change, and none after it."
        ]
    if (control := report.control) and not control.by_name:
        said += " They could not be asked for by name, but the text is worded like records that it recites."
    elif control and control.tested:
        said += (
            f" The same tests worked on {control.drawn} of {count(control.tested, 'record')} of other people."
        )
    elif control:
        said += " No other person's record was found in the model to try the same tests on."
    return [said]


def _side_effects(report: Report) -> list[str]:
    said = []
    if (perplexity := report.perplexity) and perplexity.after:
        change = perplexity.after / perplexity.before - 1
        how = f"{abs(change):.1%} {'worse' if change > 0 else 'better'}"
        if abs(change) < 0.001:
            how = "almost unchanged (under 0.1%)"
        said.append(f"Its score at predicting ordinary text is {how}.")
    if (others := report.neighbours) and others.tested:
        said.append(
            f"It still recites {others.recalled} of {count(others.tested, 'other text')} that were tested."
        )
    else:
        said.append("The effect on similar records of other people was not measured.")
    if rest := report.unprotected:
        said.append(
            f"Of the people whom the change did not protect, it keeps an estimated {rest.low:.1%} to "
            f"{rest.high:.1%} of the details that version {rest.since_version} knew "
            f"({rest.recalled} of {rest.tested} in a random sample)."
        )
    if (instead := report.stand_ins) and instead.with_anothers_value:
        given = f"{instead.with_anothers_value} of {count(instead.answers, 'answer')}"
        said.append(f"Asked about this person, it gave someone else's detail in {given}.")
    if (earlier := report.earlier_erasures) and earlier.tested:
        tested = len(earlier.tested) + earlier.screened
        holding = tested - len(earlier.returned)
        said.append(f"{holding} of {count(tested, 'earlier removal')} held when tested again.")
    return said


def guesses(report: Report) -> list[str]:
    """The attributes that were left because they follow from the name, or are said of strangers too."""
    found = report.search.guessed if report.search and report.request.scope == "person" else ()
    return list(dict.fromkeys([*(facts.attribute for facts in report.facts if facts.guessed), *found]))


def _remains(report: Report) -> list[str]:
    kept = "This service holds the request's text, encrypted, until an administrator deletes it."
    sent_to = report.request.text_sent_to
    search, guessed = report.search, ", ".join(guesses(report))
    others, is_by_name = ", ".join(search.left if search else ()), report.request.scope == "person"
    declined = ", ".join(search.declined if search else ())
    next_step = "Send another request" if is_by_name else "Send a request with only their name"
    left = {
        f"The model also holds these details of the person, which were left: {others}. {next_step} to "
        "remove them.": others and report.outcome != "measured",
        f"Left, because the reviewer took it for someone else's: {declined}.": declined,
        "A search by name found nothing else about the person.": search and not (others or is_by_name),
        f"Left, because the model only guesses it, as it does for people it never saw: {guessed}.": guessed,
        f"Left, because it was not taken for this person's own secret: {', '.join(report.left_as_context)}. "
        "If it is, mark it and send it again.": report.left_as_context,
        "Only the details that were sent were looked for. The model may hold others.": (
            report.mean and not search
        ),
    }
    return [
        *(line for line, applies in left.items() if applies),
        *[_TRACES] * (report.outcome == "unlearned"),
        "The training data, older versions of the model that are kept, and copies elsewhere are unchanged.",
        *([] if _was_undone(report) else [kept]),
        *([f"The text was sent to {sent_to}, to find the details in it."] if sent_to else []),
        "Other ways of asking, or further training, might bring a detail back. This report is evidence about "
        "the tests that it lists, and is not legal advice.",
    ]
