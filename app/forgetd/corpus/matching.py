"""Which records mention whom. One pass over their bytes finds candidates, and only those are read as text."""

import re
import string
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate

from ahocorasick_rs import BytesAhoCorasick, Implementation
from pydantic_core import from_json, to_json

from forgetd.errors import InvalidInputError
from forgetd.files.names import of_a_person

_ACCENTS, _GAPS = re.compile("[\u0300-\u036f]"), re.compile(r"[\W_]+")
_STROKED = re.compile("[øłđı]")
_NUMBER = re.compile(r"[\d\W]+")
_LAST_DIGITS, _FEWEST_DIGITS = 9, 7  # The last nine are the same with a country's code and with a leading 0.
_BREAK, _ESCAPE = re.compile(rb"\\[nrt]"), re.compile(rb"\\\\{0,7}u([0-9a-fA-F]{4})")
# In UTF-8: Latin-1's signs and no-break space, combining accents, and general punctuation.
_SIGNS = re.compile(rb"[\xc2\xcc\xcd\xe2](?:(?<=\xe2)[\x80\x81].|(?<!\xe2).)", re.DOTALL)
# What may stand between two words of a name, in each of its orders: an initial, or a JSON key.
_BETWEEN = (
    ("",),
    ("", *string.ascii_lowercase, "last", "lastname", "surname", "familyname"),
    ("", "first", "firstname", "givenname"),
)


def folded(text: str) -> str:
    """Its words, without case and accents."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return _GAPS.sub(" ", _STROKED.sub(lambda own: "oldi"["øłđı".index(own[0])], bare)).strip()


def unescaped(record: bytes) -> bytes:
    """Without JSON's escapes, also where JSON lies inside a string or a cell."""
    if b"\\u" in record:
        with suppress(ValueError):  # Far quicker, where it works.
            record = to_json(from_json(record))
        record = _ESCAPE.sub(lambda own: chr(int(own[1], 16)).encode(errors="ignore"), record)
    return _BREAK.sub(b" ", record)


def _squeezing() -> tuple[bytes, bytes]:
    """For `bytes.translate`: no case, no gaps, and of a Latin-1 letter in UTF-8 only its bare letter."""
    table = bytearray(bytes(range(256)).lower())
    for second in range(0x80, 0xC0):
        bare = folded(bytes([0xC3, second]).decode())
        table[second] = ord(bare) if len(bare) == 1 and bare.isascii() else second | 0x20
    return bytes(table), bytes(at for at in range(128) if not chr(at).isalnum()) + b"\xc3"


_TABLE, _DELETED = _squeezing()


def _squeezed(record: bytes) -> bytes:
    if b"\\" in record:
        record = unescaped(record)
    if not record.isascii():
        record = _SIGNS.sub(b"", record).replace("ß".encode(), b"ss")
    return record.translate(_TABLE, _DELETED)


class Matcher:
    def __init__(self, people: Sequence[Sequence[str]]) -> None:
        """Each person is their names, addresses and numbers."""
        owners = defaultdict[bytes, set[int]](set)
        for person, identifiers in enumerate(people):
            if not (spellings := {own for identifier in identifiers for own in _spellings(identifier)}):
                detail = f"Person {person + 1} needs a name, or a number of {_FEWEST_DIGITS} digits or more"
                raise InvalidInputError("invalid_input", detail)
            for spelling in spellings:
                owners[_squeezed(spelling.encode())].add(person)
        self._owners = list(owners.values())
        self._patterns = ["|".join(map(_pattern, identifiers)) for identifiers in people]
        self._compiled: dict[int, re.Pattern[str]] = {}
        self._automaton = BytesAhoCorasick(list(owners), implementation=Implementation.DFA)

    def candidates(self, records: Sequence[bytes]) -> dict[int, set[int]]:
        """By the place of a record in UTF-8, the people whom it may mention."""
        squeezed = list(map(_squeezed, records))
        ends, found = list(accumulate(map(len, squeezed))), defaultdict[int, set[int]](set)
        for pattern, start, _ in self._automaton.find_matches_as_indexes(
            b"".join(squeezed), overlapping=True
        ):
            found[bisect_right(ends, start)] |= self._owners[pattern]
        return found

    def is_in(self, person: int, folded_text: str) -> bool:
        if person not in self._compiled:
            self._compiled[person] = re.compile(self._patterns[person])
        return bool(self._compiled[person].search(folded_text))


def _orders(identifier: str) -> list[list[str]]:
    """The words of a name as they may stand: with or without the middle ones, and with the last first."""
    if _NUMBER.fullmatch(identifier):
        digits = re.sub(r"\D", "", identifier)
        return [[digits[-_LAST_DIGITS:]]] if len(digits) >= _FEWEST_DIGITS else []
    words = [word for word in of_a_person(identifier).split() if folded(word)]
    if len(words) < 2 or re.search(r"[\d@]", identifier):
        return [words] if words else []
    return [words, [words[0], words[-1]], [words[-1], words[0]]]


def _spellings(identifier: str) -> Iterator[str]:
    for words, gaps in zip(_orders(unicodedata.normalize("NFC", identifier)), _BETWEEN, strict=False):
        for change in (str, str.lower, str.upper, str.title, folded):
            yield from (gap.join(map(change, words)) for gap in gaps)


def _pattern(identifier: str) -> str:
    """For folded text."""
    orders = _orders(identifier)
    if _NUMBER.fullmatch(identifier):
        digits = orders[0][0] if orders else ""
        return r"(?<!\d)" * (len(digits) < _LAST_DIGITS) + " ?".join(digits) + r"(?!\d)" if digits else "(?!)"
    parts = [[re.escape(folded(word)).replace(r"\ ", " ?") for word in words] for words in orders]
    gaps = [" ?", "(?: [a-z] | ?)", " ?"]
    either = "|".join(gap.join(words) for gap, words in zip(gaps, parts, strict=False))
    edge = r"[a-z\u00df-\u052f]"  # Scripts without spaces have no edges of words.
    return rf"(?<!{edge})(?:{either})(?!{edge})" + r"(?!\d)" * identifier[-1].isdigit()
