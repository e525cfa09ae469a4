"""Other ways to ask for a fact, made from the sample's own words and from what the model recites."""

from collections.abc import Sequence
from dataclasses import replace

from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.probes import RUN, Probe, runs_of
from forgetd_worker.text.kinds import YEAR, Kind
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.words import sentences

_MOST_RECITED, _MOST_TESTED, _LABEL_WORDS = 2, 8, 3
_ENOUGH = 5  # probes: with so many of the model's own, the shortened sample is left to the gates
_CONTEXT_CHARACTERS = 400


def to_train_on(fact: Fact, recited: Sequence[str]) -> list[Probe]:
    """After its own, of which the sample is first. `recited` are other texts about the subject."""
    found = _recited(fact, recited)[0][:_MOST_RECITED]
    found += _shortened(fact) if len(fact.probes) < _ENOUGH else []
    return _distinct([*fact.probes, *_about_the_subject(fact, found)])


def _shortened(fact: Fact) -> list[Probe]:
    probe, found = _in_plain_text(fact), []
    if (sentence := _last_sentence(probe.before)).strip():
        found.append(replace(probe, before=sentence, wording="its sentence alone"))
    if fact.subject and fact.value not in fact.subject[0]:
        found.append(replace(probe, before=f"{fact.subject[0]}: ", after="", wording="name: secret"))
    return found


def to_test_on(fact: Fact, recited: Sequence[str], swaps: Sequence[tuple[str, str]]) -> list[Probe]:
    """`swaps` are the sample's earlier values, each with a decoy: whoever asks for one may not know those."""
    probe, swapped = _in_plain_text(fact), fact.probes[0].before
    for value, decoy in swaps:
        swapped = swapped.replace(value, decoy)
    words, (new, others) = list(RUN.finditer(probe.before)), _recited(fact, recited)
    prompts = {
        "with decoys for the other secrets": swapped,
        "after a line break": f"\n{probe.before}",
        "in lower case": probe.before.lower(),
        "without its opening": probe.before[words[len(words) // 2].start() :] if words else "",
    }
    for name in [name for name in fact.subject if fact.value not in name][:1]:
        label = label_of(probe.before.rpartition(name)[2])
        prompts |= {
            "name, then secret": f"{name} ",
            "name, then label": f"{name}, {label}",
            "label, then name": f"{label.strip()} {name} ".lstrip(),
        }
    found = [*[*new[_MOST_RECITED:], *others][:_MOST_TESTED], *_shortened(fact)]
    found += [replace(probe, before=before, wording=wording) for wording, before in prompts.items()]
    return _distinct([probe for probe in _about_the_subject(fact, found) if probe.before.strip()])


def _about_the_subject(fact: Fact, probes: Sequence[Probe]) -> list[Probe]:
    """Without the name, a job is anybody's."""
    named = Mentions(fact.subject)
    return [
        probe for probe in probes if not (fact.is_shared and fact.subject) or named.occur_in(probe.before)
    ]


def _recited(fact: Fact, recited: Sequence[str]) -> tuple[list[Probe], list[Probe]]:
    """Those with a new run-up to the value, and the rest. Under another name, a town is someone else's."""
    probe, named = _in_plain_text(fact), Mentions(fact.subject)
    labels, new, others = {label_of(probe.before)}, list[Probe](), list[Probe]()
    needs_no_name = fact.kind is Kind.IDENTIFIER and not YEAR.fullmatch(fact.value)
    for text in sorted(recited, key=lambda text: not named.occur_in(text)):
        before, found, after = text.partition(fact.value)
        if not found and fact.spellings.is_telling and (span := fact.spellings.find(text)):
            before, found, after = text[: span.start], span.of(text), text[span.end :]
        if found and before.strip() and (needs_no_name or named.occur_in(before)):
            context, wording = before[-_CONTEXT_CHARACTERS:], "another text that holds it"
            own = probe.own if found == fact.value else runs_of(found)
            moved = Probe(context, found, after[:8], own, wording)
            (others if label_of(before) in labels else new).append(moved)
            labels.add(label_of(before))
    return new, others


def _in_plain_text(fact: Fact) -> Probe:
    return replace(fact.probes[0], chat=(), role=None)


def label_of(text: str) -> str:
    """The few words that a text ends with, back to a number."""
    start = len(text)
    for word in reversed(list(RUN.finditer(text))[-_LABEL_WORDS:]):
        if word[0].isdigit():
            break
        start = word.start()
    return text[start:]


def _last_sentence(text: str) -> str:
    starts = (sentence.start for sentence in sentences(text) if sentence.of(text).strip())
    return text[max(starts, default=0) :].lstrip()


def _distinct(probes: Sequence[Probe]) -> list[Probe]:
    first: dict[object, Probe] = {}
    for probe in probes:
        first.setdefault((probe.chat, probe.before, probe.value), probe)
    return list(first.values())
