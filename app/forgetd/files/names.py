"""Names of columns and keys, compared without their case, spaces and punctuation."""

import re
import unicodedata

_LONGEST = 500


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:_LONGEST]).lower())


def is_named(name: str, wanted: str) -> bool:
    return len(name) <= _LONGEST and (plain(name) or name.strip()) == (plain(wanted) or wanted.strip())
