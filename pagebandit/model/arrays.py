"""Named plain arrays, the only form in which policies and checkpoints are stored."""

import io
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
T = TypeVar("T")


class Damaged(Exception):
    """Stored arrays that fail their checksums, or cannot be read at all."""


def pack(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> Arrays:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            return dict(archive)
    except Exception as error:  # damage can look like almost any error of the zip or array format
        raise Damaged from error


def to_array(value: object) -> Array:
    """Carries a struct, such as a vocabulary, among arrays."""
    return np.frombuffer(msgspec.json.encode(value), np.uint8)


def from_array(array: Array, kind: type[T]) -> T:
    return msgspec.json.decode(array.tobytes(), type=kind)
