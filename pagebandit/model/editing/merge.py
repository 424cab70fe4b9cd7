"""A three-way merge of an experiment's tables, so that two people can edit different things."""

from typing import Any, TypeAlias

import msgspec

Tables: TypeAlias = dict[str, Any]
ABSENT: Any = object()


def merge(shown: Tables, typed: Tables, was: Tables, now: Tables) -> tuple[Tables, list[str]]:
    """Makes in `now` the edit that led from `shown` to `typed`.

    `was` is the version that was opened, and `shown` is the same in the form's spelling. What was
    not touched keeps its stored spelling, even where the form cannot express it. Where both sides
    changed one key, `typed` wins, and the key is listed beside the result.
    """
    conflicts: list[str] = []
    merged = {}
    for key in dict.fromkeys([*now, *typed]):
        # An empty table or list is left out of what is stored.
        kind = type(typed.get(key))
        empty = kind() if kind in (dict, list) else ABSENT
        sides: list[Any] = [side.get(key, empty) for side in (shown, typed, was, now)]
        if all(isinstance(side, list) for side in sides):
            merged[key] = _merge_lists(key, conflicts, *sides)
        else:
            merged[key] = _merge(key, conflicts, *sides)
    return {key: v for key, v in merged.items() if v not in (ABSENT, {}, [])}, conflicts


def _merge(where: str, conflicts: list[str], shown: Any, typed: Any, was: Any, now: Any) -> Any:
    if _key(typed) == _key(shown):
        return now
    sides = shown, typed, was, now
    if all(isinstance(side, dict) for side in sides):
        merged = {
            key: _merge(f"{where}.{key}", conflicts, *(side.get(key, ABSENT) for side in sides))
            for key in dict.fromkeys([*now, *typed])
        }
        return {key: value for key, value in merged.items() if value is not ABSENT}
    if _key(now) not in (_key(was), _key(typed)):
        conflicts.append(where)
    return typed


def _merge_lists(
    where: str,
    conflicts: list[str],
    shown: list[Any],
    typed: list[Any],
    was: list[Any],
    now: list[Any],
) -> list[Any]:
    """An entry has no name, so one that was edited counts as removed and added."""
    stored = dict(zip(map(_key, shown), was, strict=False))
    mine = [stored.get(_key(entry), entry) for entry in typed]
    mine_keys, was_keys, now_keys = ({_key(entry) for entry in side} for side in (mine, was, now))
    theirs = [entry for entry in now if _key(entry) not in was_keys | mine_keys]
    removed_by_both, added_by_me = was_keys - mine_keys - now_keys, mine_keys - was_keys - now_keys
    if removed_by_both and added_by_me and theirs:
        conflicts.append(where)
    return [entry for entry in mine if _key(entry) not in was_keys - now_keys] + theirs


def _key(value: Any) -> bytes:
    """Values are compared as JSON, because to Python 1 and true are equal."""
    return b"" if value is ABSENT else msgspec.json.encode(value, order="sorted")
