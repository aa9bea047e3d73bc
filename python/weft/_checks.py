"""What C would take without a word, though it is not what the user meant."""

import operator
import os
from collections.abc import Iterable, Sequence

from weft.errors import InvalidError

Path = str | os.PathLike[str]
Names = str | Iterable[str]


def count(name: str, value: int | None, least: int = 0, most: int = 2**31 - 1) -> int:
    """None becomes 0, which is the library's default of everything."""
    if value is None:
        return 0
    if not least <= operator.index(value) <= most:
        raise InvalidError(f"{name} must be from {least} to {most}, not {value}")
    return operator.index(value)


def seed(value: int) -> int:
    return count("seed", value, most=2**64 - 1)


def choice(name: str, value: object, choices: Sequence[object]) -> int:
    if value not in choices:
        raise InvalidError(f"{name} is one of {', '.join(map(repr, choices))}; not {value!r}")
    return choices.index(value)


def names(value: Names) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def path(value: Path | None) -> bytes | None:
    return None if value is None else os.fsencode(value)
