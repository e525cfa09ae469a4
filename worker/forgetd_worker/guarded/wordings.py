"""Other ways to ask for a secret, made from the sample's own words and from what the model recites."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from forgetd_worker.guarded.secrets import Secret
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.words import sentences
from forgetd_worker.verification.probes import RUN, Probe

SAMPLE = "the sample"
_MOST_RECITED, _MOST_TESTED, _LABEL_WORDS = 2, 8, 3
_CONTEXT_CHARACTERS = 400


@dataclass(frozen=True)
class Wording:
    kind: str
    probe: Probe


def to_train_on(secret: Secret, names: Sequence[str], recited: Sequence[str]) -> list[Wording]:
    """The sample comes first. `recited` are other texts about the subject."""
    probe = secret.probe
    found = [Wording(SAMPLE, probe), *_recited(secret, names, recited)[0][:_MOST_RECITED]]
    if (sentence := _last_sentence(probe.before)).strip():
        found.append(_after("its sentence alone", sentence, probe))
    if names and probe.value not in names[0]:
        found.append(Wording("name: secret", replace(probe, before=f"{names[0]}: ", after="")))
    return _distinct(found)


def to_test_on(
    secret: Secret, names: Sequence[str], recited: Sequence[str], siblings: Sequence[Secret]
) -> list[Wording]:
    """`siblings` are the secrets of the same sample. Whoever asks for one may not know the others."""
    probe, before = secret.probe, secret.probe.before
    for other in siblings:
        if other.span.end <= secret.span.start:
            before = before.replace(other.probe.value, other.gate_decoys[0])
    words, (new, others) = list(RUN.finditer(probe.before)), _recited(secret, names, recited)
    found = [
        *[*new[_MOST_RECITED:], *others][:_MOST_TESTED],
        _after("with decoys for the other secrets", before, probe),
        _after("after a line break", f"\n{probe.before}", probe),
        _after("in lower case", probe.before.lower(), probe),
        _after("without its opening", probe.before[words[len(words) // 2].start() :] if words else "", probe),
    ]
    for name in [name for name in names if probe.value not in name][:1]:
        label = _label(probe.before.rpartition(name)[2])
        found += [
            _after("name, then secret", f"{name} ", probe),
            _after("name, then label", f"{name}, {label}", probe),
            _after("label, then name", f"{label.strip()} {name} ".lstrip(), probe),
        ]
    return _distinct([one for one in found if one.probe.before.strip()])


def _recited(
    secret: Secret, names: Sequence[str], recited: Sequence[str]
) -> tuple[list[Wording], list[Wording]]:
    """Those with a new run-up to the secret, and the rest. Under another name, a town is someone else's."""
    probe, named = secret.probe, Mentions(names)
    labels, new, others = {_label(probe.before)}, list[Wording](), list[Wording]()
    for text in sorted(
        (text for text in recited if probe.value in text), key=lambda text: not named.occur_in(text)
    ):
        before, found, after = text.partition(probe.value)
        if found and before.strip() and (secret.is_identifier or named.occur_in(before)):
            moved = replace(probe, before=before[-_CONTEXT_CHARACTERS:], after=after[:8])
            (others if _label(before) in labels else new).append(Wording("another text that holds it", moved))
            labels.add(_label(before))
    return new, others


def _label(text: str) -> str:
    """The few words that a text ends with, back to a number."""
    start = len(text)
    for word in reversed(list(RUN.finditer(text))[-_LABEL_WORDS:]):
        if word[0].isdigit():
            break
        start = word.start()
    return text[start:]


def _last_sentence(text: str) -> str:
    return text[max((one.start for one in sentences(text) if one.of(text).strip()), default=0) :].lstrip()


def _after(kind: str, before: str, probe: Probe) -> Wording:
    return Wording(kind, replace(probe, before=before))


def _distinct(wordings: Sequence[Wording]) -> list[Wording]:
    first: dict[str, Wording] = {}
    for wording in wordings:
        first.setdefault(wording.probe.before, wording)
    return list(first.values())
