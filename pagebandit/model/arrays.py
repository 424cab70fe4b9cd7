"""Named plain arrays, the only form in which policies and checkpoints are stored."""

import io
import zipfile
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np
from numpy.lib.format import read_array
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
T = TypeVar("T")
ENTRY_COUNT = slice(-12, -10)  # in the record that ends a zip archive


class Damaged(Exception):
    """Stored arrays that fail their checksums, or cannot be read at all."""


def pack(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> Arrays:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # Each entry is read whole before it is parsed, since only a full read tests its
            # checksum.
            arrays = {
                name.removesuffix(".npy"): read_array(
                    io.BytesIO(archive.read(name)), allow_pickle=False
                )
                for name in archive.namelist()
            }
    except Exception as error:  # damage can look like almost any error of the zip or array format
        raise Damaged from error
    # No checksum covers the directory, and `zipfile` takes a damaged one for a shorter one.
    if not arrays or len(arrays) != int.from_bytes(data[ENTRY_COUNT], "little"):
        raise Damaged
    return arrays


def to_array(value: object) -> Array:
    """Encodes a struct as JSON in a byte array, so that it can be stored among arrays."""
    return np.frombuffer(msgspec.json.encode(value), np.uint8)


def from_array(array: Array, kind: type[T]) -> T:
    return msgspec.json.decode(array.tobytes(), type=kind)
