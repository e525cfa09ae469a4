"""Finding a request by its reference as a person types it."""

import re
import unicodedata


def folded(reference: str) -> str:
    """Without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", reference).casefold())
