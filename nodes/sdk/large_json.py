"""Decodes a large JSON value in many short calls, between which other threads get their turns.

Finding where the members of a list or an object end takes a tenth of the time that building them
does. So a large one is first cut into its members, and those are built a slice at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Raw

from .threads import give_way

SLICE_BYTES = 256 * 1024
LARGE_BYTES = 4 * 1024 * 1024
MAX_LEVELS = 8
"""Each level of nesting reads all its bytes again, so what lies deeper is built in one call."""

Decode = Callable[[Any], Any]

_members = msgspec.json.Decoder(list[Raw] | dict[str, Raw] | str | float | bool | None).decode


def decode_large(data: bytes | Raw, decode: Decode = msgspec.json.decode, level: int = 0) -> Any:
    """Gives what `decode` would, which must build plain values."""
    if len(data) <= LARGE_BYTES or level == MAX_LEVELS:
        return decode(data)
    members = _members(data)
    if isinstance(members, dict):
        return {key: decode_large(each, decode, level + 1) for key, each in members.items()}
    if isinstance(members, list):
        return decode_members(members, decode, lambda each: decode_large(each, decode, level + 1))
    return members if isinstance(members, str) else decode(data)


def decode_members(members: Sequence[Raw], several: Decode, large_one: Decode) -> list[Any]:
    """`several` is given a JSON list of small members, and `large_one` a member that is large."""
    values: list[Any] = []
    for each in _slices(members):
        if len(each[0]) > LARGE_BYTES:
            values.append(large_one(each[0]))
        else:
            values += several(b"[%b]" % b",".join(each))
        give_way()
    return values


def _slices(members: Sequence[Raw]) -> Iterator[Sequence[Raw]]:
    """A member that is not small gets one to itself."""
    start = total = 0
    for end, size in enumerate(map(len, members)):
        if total and total + size > SLICE_BYTES:
            yield members[start:end]
            start, total = end, 0
        total += size
    if total:
        yield members[start:]
