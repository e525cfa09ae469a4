"""Names as files have them: of columns and keys, without case, spaces and punctuation; and of people."""

import re
import unicodedata

_LONGEST = 500
_TITLE = re.compile(r"(?i)^(?:(?:mrs?|ms|miss|mx|dr|prof|sir|dame|herr|frau|mme|sra?)\.? )+(?=\S+ )")
_SUFFIX = re.compile(r"(?:,? (?:[JS][Rr]|II+|IV|Ph\.?D|Esq|MD|MBA|CPA|RN|DDS)\.?)+(?=,|$)")


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:_LONGEST]).lower())


def is_named(name: str, wanted: str) -> bool:
    return len(name) <= _LONGEST and (plain(name) or name.strip()) == (plain(wanted) or wanted.strip())


def of_a_person(typed: str) -> str:
    """The first name first, with no title or degree."""
    last, _, first = _SUFFIX.sub("", " ".join(typed[: 2 * _LONGEST].split())).partition(",")
    return _TITLE.sub("", f"{first} {last}".strip())
