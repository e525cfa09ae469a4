"""The names of the months in each language, from dateparser's data."""

from functools import cache

from dateparser.languages.loader import default_loader

from forgetd_worker.languages import CODES

_ENGLISH = "january february march april may june july august september october november december"


@cache
def months_in(code: str) -> dict[str, int]:
    """Every case and abbreviation, in lower case."""
    info = default_loader.get_locale(code).info
    return {name.lower(): at for at, month in enumerate(_ENGLISH.split(), 1) for name in info[month]}


@cache
def all_months() -> dict[str, int]:
    return {name: at for code in CODES for name, at in months_in(code).items() if name.isalpha()}
