"""A struct that holds arrays at any depth, to and from named plain arrays.

Fields are stored by name, so a struct's `rename` keeps a field's name in the released format.
"""

from typing import Any, TypeVar

import msgspec
import numpy as np

from pagebandit.model.arrays import Arrays

T = TypeVar("T")


def flatten(struct: object) -> Arrays:
    """Stores the struct's arrays under numbers, and the rest as MessagePack under `outline`."""
    arrays: Arrays = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = str(len(arrays))
        arrays[name] = value
        return name

    outline = msgspec.msgpack.encode(struct, enc_hook=set_aside)
    return arrays | {"outline": np.frombuffer(outline, np.uint8)}


def unflatten(arrays: Arrays, kind: type[T]) -> T:
    outline = arrays["outline"].tobytes()
    return msgspec.msgpack.decode(outline, type=kind, dec_hook=lambda _, name: arrays[name])
