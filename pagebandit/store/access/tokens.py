"""The random secrets of keys, sessions and links. Only their hashes are stored."""

import secrets
from hashlib import sha256


def new_token() -> str:
    return secrets.token_hex(20)


def token_hash(token: str) -> bytes:
    """A token cannot be guessed, so it needs no slow hash as a password does."""
    return sha256(token.encode(errors="replace")).digest()
