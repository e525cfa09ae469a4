"""How the time spent on a text grows with its length, on ordinary and on hostile texts.

python -m benchmarks.linear

Each step runs on every kind of text at two lengths. A ratio near that of the lengths is linear, and one near
its square is quadratic. No model is run. Each finished step is a JSON file in `--out`, and is not run again.
"""

import argparse
import gc
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any

import regex

from benchmarks.results import markdown, once
from forgetd.errors import InvalidInputError
from forgetd.fields import check_json_size
from forgetd.files.samples import read_request
from forgetd_worker.annotation import patterns
from forgetd_worker.annotation.combination import combine
from forgetd_worker.annotation.roles import analyse, assign_roles
from forgetd_worker.annotation.subject import Names, SubjectMentions
from forgetd_worker.text.encoding import encode
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.spans import Span
from forgetd_worker.text.words import common_words, sentences, with_capitals
from tests.support import tiny

GROWTH = 8
_SHORTEST_TIMED = 0.01  # seconds for the longer text: below this a ratio is noise
# Each is repeated. {n} is a number and {w} a word, both new each time.
KINDS = {
    "records": "Customer Ada {w} lives at {n} Elm Road, Leeds and is on 415-555-{n}. She was born in 1980.\n",
    "one clause of details": "Ada {w} ada.{n}@example.org 415-555-{n} ",
    "one name": "{w} ",
    "names that share parts": "Dr Ada Anne {w}, ",
    "one letter": "a",
    "capitals": "A",
    "initials": "A. ",
    "digits": "1",
    "groups of digits": "1111 ",
    "dotted digits": "1.",
    "hyphens": "a-",
    "addresses": "a@a.",
    "links": "http://a.",
    "bank codes": "NL91 ",
    "tokens": "eyJ-",
    "labels": "password is pin: ",
    "fields": "name: {w}\n",
    "house numbers": "12 Elm ",
    "dates": "1 May, ",
    "brackets": "(The {w} ",
    "spaces": " ",
    "line breaks": "\r\n",
    "full stops": ". ",
    "quotes": '"\\',
    "combining marks": "\u0301\u0316",
    "invisible marks": "a\u200b\u00ad",
    "Chinese": "卡号{n}是她的",
}
_CAPITALISED = regex.compile(r"\p{Lu}\p{Ll}++(?: \p{Lu}\p{Ll}++){0,2}")
_VALUE = regex.compile(r"\S{3,60}+")
_tokenizer = cache(tiny.tokenizer)


def text_of(unit: str, length: int) -> str:
    """A label opens it, so that patterns get as far as the repeated part."""
    parts, size, numbers = ["Ada Quill's password"], 0, count(1000)
    while size < length:
        number = next(numbers)
        word = "".join("bcdfaeioul"[int(digit)] for digit in str(number)).title()
        parts.append(unit.format(n=number, w=word))
        size += len(parts[-1])
    return "".join(parts) + "!"


def _values(text: str) -> list[Span]:
    """More as the text grows, as a caller's spans and identifiers would be."""
    return [Span(*found.span()) for found in _VALUE.finditer(text)]


def _subject(text: str) -> Callable[[], object]:
    identifiers = ["Ada Quill", *(span.of(text) for span in _values(text)[::10])]
    return lambda: SubjectMentions(identifiers).find([text])


def _roles(text: str) -> Callable[[], object]:
    """Capitalised words stand in for what the NER model would find."""
    person = Span(0, 0, "PERSON", "ner", 1.0)
    named = [replace(person, start=one.start(), end=one.end()) for one in _CAPITALISED.finditer(text)]
    found = [*patterns.find_spans(text), *named]

    def run() -> object:
        spans = combine(text, found, common_words())
        return assign_roles(text, spans, analyse(text, spans, Names(()), None), None)

    return run


def _mentions(text: str) -> Callable[[], object]:
    values = [span.of(text) for span in _values(text)]
    return lambda: list(Mentions(values).found_in(text))


def _files(text: str) -> Callable[[], object]:
    """As plain text, under a header, and in JSON that has too many brackets to go unchecked."""
    contents = (text, f"id,text\n1,{text}", json.dumps([{"text": text}, *[{"text": "a"}] * 40]))

    def run() -> None:
        for read in (check_json_size, read_request):
            for content in contents:
                with suppress(InvalidInputError):
                    read(content.encode())

    return run


STEPS: dict[str, Callable[[str], Callable[[], object]]] = {
    "patterns": lambda text: partial(patterns.find_spans, text),
    "sentences": lambda text: lambda: (list(sentences(text)), with_capitals(text.lower(), common_words())),
    "subject": _subject,
    "roles": _roles,
    "tokens": lambda text: partial(encode, _tokenizer(), text, _values(text)),
    "mentions": _mentions,
    "files": _files,
}


def _seconds(work: Callable[[], object]) -> float:
    """Of this process alone, and without the collector, whose pauses depend on what else is loaded."""
    gc.disable()
    started = time.process_time()
    work()
    seconds = time.process_time() - started
    gc.enable()
    return seconds


def measure(step: str, length: int) -> dict[str, list[float]]:
    STEPS[step](text_of(KINDS["records"], 1000))()  # Loading is not timed.
    return {
        kind: [_seconds(STEPS[step](text_of(unit, size))) for size in (length // GROWTH, length)]
        for kind, unit in KINDS.items()
    }


def _row(step: str, result: dict[str, Any]) -> list[str]:
    ratios = {kind: long / short for kind, (short, long) in result.items() if long >= _SHORTEST_TIMED}
    steepest, slowest = (
        max(ratios, key=ratios.__getitem__, default=None),
        max(result, key=lambda k: result[k][1]),
    )
    return [
        step,
        f"{result['records'][1]:.2f} s",
        f"{result[slowest][1]:.2f} s ({slowest})",
        f"{ratios[steepest]:.1f}x ({steepest})" if steepest else "too quick to tell",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", nargs="*", choices=STEPS, default=list(STEPS))
    parser.add_argument("--characters", type=int, default=200_000, help="of the longer text")
    parser.add_argument("--out", type=Path, default=Path("build/linear"))
    options = parser.parse_args()
    length = options.characters
    rows = [
        _row(step, once(options.out / f"{step}-{length}.json", partial(measure, step, length)))
        for step in options.steps
    ]
    header = ["Step", f"Records, {length:,} characters", "Slowest kind", f"Steepest at {GROWTH}x the length"]
    print(markdown(header, rows))


if __name__ == "__main__":
    main()
