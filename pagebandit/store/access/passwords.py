"""Hashing and checking passwords with Argon2id (RFC 9106), at argon2-cffi's default cost."""

import asyncio
import unicodedata
from concurrent.futures import ThreadPoolExecutor

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from pagebandit.model.refusal import Refusal

SHORTEST, LONGEST = 10, 256
_hasher = PasswordHasher()
# A hash takes 64 MB, so they are made one at a time however many people sign in at once.
_thread = ThreadPoolExecutor(1, "passwords")


async def hashed(password: str) -> str:
    """The hash to store for a new password."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise Refusal(f"a password must have {SHORTEST} to {LONGEST} characters", "password")
    return await asyncio.wrap_future(_thread.submit(_hasher.hash, _encoded(password)))


async def matches(stored: str | None, password: str) -> bool:
    """`stored` is None for an unknown name, which takes as long so that the time gives no hint."""
    return await asyncio.wrap_future(_thread.submit(_matches, stored, _encoded(password)))


def _matches(stored: str | None, password: bytes) -> bool:
    if stored is None:
        _hasher.hash(password)
        return False
    try:
        return _hasher.verify(stored, password)
    except VerifyMismatchError:
        return False


def _encoded(password: str) -> bytes:
    """Keyboards differ in whether they send an accented letter as one character or as two."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")
