"""What programs and people write under a table: a count of its rows, a total, the time of the export."""

import re

from forgetd.files.refusals import invalid

ROW_COUNT = re.compile(  # as psql, sqlcmd, MySQL, Oracle and Db2 print it
    r"(?i)[(\[]?(\d{1,9}(?:,\d{3}){0,2}) (?:row|record|zeile|ligne|fila|linha|行)(?:[sn]|\(s\))?"
    r"(?: (?:affected|selected|returned|fetched|found|exported|in set))?[)\].]?(?: \([\d.,]+ ?\w+\))?"
)
_TOTAL = re.compile(
    r"(?i)\W{0,9}(?:grand |sub-?|row |record )?(?:totals?|sum|count|rows|records|summe|gesamt|page \d+ of)"
    r"(?:[\W\d]{1,40}(?:rows?|records?|requests?|samples?|items?|entries|count))?[\W\d]{0,80}"
)
_LAST_WORDS = re.compile(
    r"(?i)\W{0,9}(?:(?:report )?(?:generated|exported|printed)(?: on | at | by |:| \d)"
    r"|end of (?:report|file|data|list|export)|(?:completion time|time|elapsed): \d)"
)


def is_row_count(place: str, line: str, rows_above: int) -> bool:
    """Only a count that is right can be left out without asking."""
    if (found := ROW_COUNT.fullmatch(line)) and int(found[1].replace(",", "")) != rows_above:
        raise invalid(f"{place} is a footer that counts other than the {rows_above:,} rows read. Check them")
    return bool(found)


def is_summary(line: str, *, is_last: bool) -> bool:
    return bool(_TOTAL.fullmatch(line) or (is_last and _LAST_WORDS.match(line)))
