"""The forms that a report comes in."""

from typing import Literal

Format = Literal["json", "html", "pdf", "dsse"]
MEDIA_TYPES = {
    "json": "application/json",
    "dsse": "application/json",
    "html": "text/html",
    "pdf": "application/pdf",
}


def file_name(request_id: str, form: Format) -> str:
    return f"{request_id}.{'dsse.json' if form == 'dsse' else form}"
