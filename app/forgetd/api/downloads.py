"""Streaming a file that is not on a disk, with `Range`."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from forgetd.api.problems import documented, problem
from forgetd.store.snapshots import VersionFile

BYTES = "application/octet-stream"
FILE_BODY = {
    "requestBody": {"required": True, "content": {BYTES: {"schema": {"type": "string", "format": "binary"}}}}
}
DOWNLOAD: dict[int | str, dict[str, Any]] = {
    200: {"content": {BYTES: {}}},
    206: {"content": {BYTES: {}}},
    **documented(410, 416),
}
_ONE_RANGE = re.compile(r"bytes=\s*([0-9]{0,20})-([0-9]{0,20})\s*", re.IGNORECASE)


def download(call: Request, file: VersionFile, read: Callable[[int, int], Iterator[bytes]]) -> Response:
    tag = f'"{file.sha256}"'
    is_unchanged = call.headers.get("if-range", tag) == tag
    wanted = _wanted(call.headers.get("range", ""), file.size) if is_unchanged else None
    start, end = wanted or (0, file.size)
    if wanted and start >= end:
        detail = f"The range lies outside the file, which has {file.size:,} bytes"
        return problem(416, "invalid_range", detail, headers={"Content-Range": f"bytes */{file.size}"})
    headers = {
        "ETag": tag,
        "Accept-Ranges": "bytes",
        "Content-Length": str(end - start),
        "Content-Disposition": f'attachment; filename="{quote(file.path)}"',
    }
    if wanted:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{file.size}"
    body = iter(()) if call.method == "HEAD" else read(start, end)
    return StreamingResponse(body, 206 if wanted else 200, headers, BYTES)


def _wanted(header: str, size: int) -> tuple[int, int] | None:
    """End exclusive. Several ranges, or a malformed one, get the whole file, as RFC 9110 allows."""
    if not (found := _ONE_RANGE.fullmatch(header)) or not any(found.groups()):
        return None
    first, last = found.groups()
    if not first:
        return max(size - int(last), 0), size
    return int(first), min(int(last) + 1, size) if last else size
