"""The special categories on 400 sentences that the tagger never saw, and the time of a letter and of samples.

python -m benchmarks.annotation.categories
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from faker import Faker

from benchmarks.results import markdown
from forgetd.settings import load_settings
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.annotation.tagger import CATEGORIES
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import silence_libraries

_LETTER = {
    "en_US": "I am {name}, born on {born}, and I live at {address}. You can ring me on {phone}. "
    "I was a customer of yours for many years, and I told your assistant that I take sertraline. "
    "Please delete all of that. ",
    "de_DE": "Ich heiße {name}, bin am {born} geboren und wohne in {address}. Sie erreichen mich "
    "unter {phone}. Ich war lange Ihr Kunde und habe erzählt, dass ich an Asthma leide. "
    "Bitte löschen Sie das alles. ",
}


def main() -> None:
    silence_libraries()
    annotator = Annotator(load_settings().annotation)
    rows = _of_the_sentences(annotator)
    for locale in _LETTER:
        letter = ["".join(_paragraphs(locale, 12))[:2000]]
        rows.append((f"A letter of 2,000 characters, {locale}", _timed(annotator, letter, time.perf_counter)))
    samples = [own.partition(" You can")[0] for own in _paragraphs("en_US", 50)]
    rows += [
        ("CPU time of 50 short samples", _timed(annotator, samples, time.process_time)),
        ("The same as one sample", _timed(annotator, [" ".join(samples)], time.process_time)),
    ]
    print(markdown(["", "Measured"], rows))


def _of_the_sentences(annotator: Annotator) -> list[tuple[str, str]]:
    """A hit is a secret of a special type on the marked words. Any other is a false alarm."""
    lines = Path(__file__).with_name("special_categories.txt").read_text("utf-8").splitlines()[1:]
    pairs = [line.split(" | ")[2:] for line in lines]
    marked = [text for pair in pairs for text in pair]
    found = annotator.annotate([text.replace("[", "").replace("]", "") for text in marked]).spans
    hits, alarms, missed = 0, list[str](), list[str]()
    for text, spans in zip(marked, found, strict=True):
        special = [own for own in spans if own.role == "secret" and own.entity_type in CATEGORIES]
        if "[" in text and any(own.overlaps(Span(text.index("["), text.index("]") - 1)) for own in special):
            hits += 1
        else:
            alarms += [text] * bool(special)
            missed += [text] * ("[" in text)
    print(f"Missed: {missed}\nFalse alarms: {alarms}")
    return [
        ("Found; false alarms", f"{hits} of {len(pairs)}; {len(alarms)}"),
        ("F1", f"{2 * hits / (hits + len(alarms) + len(pairs)):.3f}"),
    ]


def _paragraphs(locale: str, count: int) -> list[str]:
    (faker := Faker(locale)).seed_instance(0)
    return [
        _LETTER[locale].format(
            name=faker.name(),
            born=f"{at % 28 + 1} April {1940 + at}",
            address=faker.street_address(),
            phone=faker.phone_number(),
        )
        for at in range(count)
    ]


def _timed(annotator: Annotator, texts: Sequence[str], clock: Callable[[], float]) -> str:
    """The median of three, after one that loads the models."""

    def once() -> float:
        started = clock()
        annotator.annotate(texts)
        return clock() - started

    return f"{median([once() for _ in range(4)][1:]):.2f} s"


if __name__ == "__main__":
    main()
