"""The kinds of made-up audience, and its defaults. `--help` reads this, so it imports nothing."""

from typing import Literal, TypeAlias

AudienceKind: TypeAlias = Literal["mixed", "independent", "interacting", "context", "changing"]

# The spread of log-odds among a feature's variants: the median over Upworthy's headline tests.
EFFECT = 0.2
ORDER_VALUE = 50.0
