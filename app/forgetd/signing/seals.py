"""Signing a page as people see it. An envelope inside a PDF would prove nothing about its visible text.

The last line of the file is a comment that holds a DSSE signature over all the bytes before it.
"""

import re

from forgetd.errors import VerificationError
from forgetd.signing import dsse

PDF, HTML = "application/pdf", "text/html"
_COMMENTS = {PDF: "%{}\n", HTML: "<!--{}-->\n"}
_SEAL = re.compile(rb"forgetd-signature ([0-9a-f]{64}) ([A-Za-z0-9+/=]+)")
_LONGEST_SEAL = 256


def seal(key: dsse.PrivateKey, kind: str, document: bytes) -> bytes:
    return document + _last_line(kind, dsse.sign(key, kind, document))


def check_seal(keys: dsse.PublicKeys, kind: str, sealed: bytes) -> None:
    if found := _SEAL.search(sealed[-_LONGEST_SEAL:]):
        signature = dsse.Signature(keyid=found[1].decode(), sig=found[2].decode())
        if sealed.endswith(line := _last_line(kind, signature)):
            dsse.check(keys, kind, sealed.removesuffix(line), [signature])
            return
    raise VerificationError(
        "no_signature",
        "The file does not end with a signature. Editing, printing or saving it again removes that",
    )


def _last_line(kind: str, signature: dsse.Signature) -> bytes:
    return _COMMENTS[kind].format(f"forgetd-signature {signature.keyid} {signature.sig}").encode()
