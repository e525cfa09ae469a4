"""AES-256-GCM, with the nonce stored in front of the ciphertext."""

import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_NONCE_BYTES = 12


def new_key() -> bytes:
    return AESGCM.generate_key(bit_length=256)


def derive_key(master_secret: str) -> bytes:
    return HKDF(SHA256(), length=32, salt=None, info=b"forgetd master key").derive(master_secret.encode())


def encrypt(key: bytes, plaintext: bytes, label: str) -> bytes:
    """`label` says where the result belongs; it will not decrypt under another."""
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, plaintext, label.encode())


def decrypt(key: bytes, sealed: bytes, label: str) -> bytes | None:
    """None under another key or label, or if it is damaged."""
    try:
        return AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], label.encode())
    except (InvalidTag, ValueError):
        return None
