"""Visit ids, variants' keys, and the keyed hashes that stand in for visitors.

A visit id is 16 bytes, shown as 32 hex digits: the second it was made (4 bytes, by which visits
are partitioned), its experiment's number (3, so an event needs no look-up) and 9 random bytes.
"""

import re
from hashlib import blake2b

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.refusal import Refusal

RANDOM_BYTES = 9
LONGEST_VISITOR = 200
# This id comes with a page that is no part of the experiment, such as during a pause. Events that
# name it are accepted and dropped, so a caller's code needs no special case.
UNCOUNTED = "uncounted"
WELL_FORMED = re.compile("[0-9A-Za-z]{1,32}")


def visit_ids(experiment: int, now: float, randomness: bytes) -> list[bytes]:
    """One id for every `RANDOM_BYTES` bytes of `randomness`."""
    prefix = int(now).to_bytes(4) + experiment.to_bytes(3)
    starts = range(0, len(randomness), RANDOM_BYTES)
    return [prefix + randomness[start : start + RANDOM_BYTES] for start in starts]


def parse_visit_id(text: str, field: str = "visit") -> bytes:
    """The id as bytes. One that we cannot have made is kept, to be reported as unmatched."""
    if not WELL_FORMED.fullmatch(text):
        raise Refusal("must be the id that a decision gave: up to 32 letters and digits", field)
    try:
        return bytes.fromhex(text) if len(text) == 32 else b"?" + text.encode()
    except ValueError:
        return b"?" + text.encode()


def experiment_of(visit: bytes) -> int:
    return int.from_bytes(visit[4:7]) if len(visit) == 16 else 0


def second_of(visit: bytes) -> int:
    return int.from_bytes(visit[:4])


def visit_keys(visits: list[bytes]) -> Array:
    """A random int64 for each visit, by which a learner knows it."""
    return np.frombuffer(b"".join(visits), "<i8")[1::2].copy()


def visitor_hash(secret: bytes, visitor: str) -> bytes:
    """A keyed hash of a visitor's id, which is stored in place of the id itself."""
    return blake2b(visitor.encode(), digest_size=16, key=secret).digest()


def lot(visitor: bytes, experiment: int, purpose: bytes = b"") -> float:
    """A visitor's place in [0, 1), which decides their group unless `purpose` names another use.

    Lots are unrelated between experiments and between purposes.
    """
    digest = blake2b(visitor + experiment.to_bytes(3) + purpose, digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


def variant_key(feature: int, slot: int) -> int:
    """One number for a variant among those of all features."""
    return feature << 8 | slot
