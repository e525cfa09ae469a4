"""The register of requests as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from forgetd.models.tables import Only
from forgetd.requests.queries import RequestFilter, RequestQuery, list_requests
from forgetd.requests.schemas import RequestView
from forgetd.service import Service
from forgetd.vault.tables import Contents

COLUMNS = (
    *("id", "external_id", "model", "regulation", "received_at", "due_at", "overdue", "extended_at"),
    *("extension_reason", "status", "outcome", "error_code", "finished_at", "model_version", "sample_count"),
    *("skipped_samples", "method", "dry_run", "reapplies", "samples_deleted_at"),
)
# In some countries a spreadsheet splits this file at semicolons, so a cell can also start inside a value.
_CELL_START = re.compile(r"(^|[;\t\r\n])(?=[^\w;\t\r\n]{0,500}?[=+\-@\uff1d\uff0b\uff0d\uff20])")


def export(service: Service, wanted: RequestFilter, only: Only = None) -> Iterator[str]:
    """Page by page. The first is read before anything is sent, so that an outage is an error."""
    page = list_requests(service, query := RequestQuery(**dict(wanted), limit=1000), only)

    def chunks() -> Iterator[str]:
        nonlocal page
        yield "\ufeff" + _lines([COLUMNS])  # Without the mark, Excel does not read UTF-8.
        yield _lines(_rows(service, page.items))
        while page.next_cursor:
            page = list_requests(service, query.model_copy(update={"cursor": page.next_cursor}), only)
            yield _lines(_rows(service, page.items))

    return chunks()


def cell(value: object) -> str:
    """An apostrophe makes a spreadsheet take what follows as text, not as a formula."""
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%SZ")
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else _CELL_START.sub(r"\1'", str(value))


def _rows(service: Service, requests: Iterable[RequestView]) -> Iterator[list[str]]:
    with service.database.read() as session:
        for request in requests:
            reason, code = None, request.error and request.error.code
            if request.extended_at:
                reason = service.vault.get_line(session, request.id, Contents.EXTENSION_REASON)
            values = dict(request, extension_reason=reason, error_code=code)
            yield [cell(values[name]) for name in COLUMNS]


def _lines(rows: Iterable[Iterable[str]]) -> str:
    csv.writer(buffer := io.StringIO()).writerows(rows)
    return buffer.getvalue()
