"""Answers what one job's JavaScript asks while it stands still, and gathers its rows."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Raw

from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.large_json import LARGE_BYTES, decode_large
from ..sdk.threads import MANY_BYTES, in_thread
from . import limits
from .process import Answer
from .transcript import PastAnswers

T = TypeVar("T")

Questions = Mapping[str, Callable[..., Any]]
"""What JavaScript may ask, by name. Each is answered on the event loop, so it must be quick."""

HERE = Path(__file__).resolve().parent

_encode = msgspec.json.Encoder().encode
_seeds_drawn: WeakKeyDictionary[Context, Counter[int]] = WeakKeyDictionary()


class Slow(NamedTuple):
    """What a question gives in place of an answer that must be worked out in a thread."""

    work: Callable[[], Any]


class Rows:
    """A long list that a job gives beside its value, in parts. See js/sandbox/rows.js.

    The jobs of one node take turns with it, so that the limit is on all of their rows.
    """

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._size = 0
        self._size_taken = 0

    @property
    def is_large(self) -> bool:
        return self._size > MANY_BYTES // 4  # small values take long to decode, for their size

    def add(self, part: Raw) -> None:
        self._size += len(part)
        limits.check_result(self._size_taken + self._size)
        self._parts.append(bytes(part))

    def clear(self) -> None:
        self._parts, self._size = [], 0

    def take(self, kind: type[list[T]]) -> list[T]:
        rows: list[T] = []
        self._size_taken, self._size = self._size_taken + self._size, 0
        self._parts.reverse()
        while self._parts:
            rows += decode(self._parts.pop(), kind, in_slices=True)
        return rows


class Answers:
    def __init__(
        self, context: Context, questions: Questions, asked_once: Collection[str], rows: Rows
    ) -> None:
        self._context = context
        self._questions = questions
        self._asked_once = asked_once
        self._rows = rows
        self._past = PastAnswers() if asked_once else None
        self._seeds: dict[int, str] = {}
        self._has_read_dates = False

    def rewind(self) -> None:
        """The job begins, perhaps not for the first time."""
        self._rows.clear()
        if self._past:
            self._past.rewind()

    def answer(self, name: str, arguments: Raw) -> Answer:
        if name == "rows":
            return _outcome_of(self._rows.add, arguments)
        if self._past and name in self._asked_once:
            return self._past.next_for(name) or self._past.add(name, self._now(name, arguments))
        try:
            value = self._question(name)(*msgspec.json.decode(arguments))
        except NodeError as error:
            return _encode({"error": error.failure})
        if type(value) is Slow:
            return in_thread(_outcome_of, value.work)
        return _encode({"value": value})

    def _now(self, name: str, arguments: Raw) -> bytes:
        return _outcome_of(self._question(name), *msgspec.json.decode(arguments))

    def _question(self, name: str) -> Callable[..., Any]:
        own: Questions = {
            "isDate": self._is_date,
            "randomBytes": _random_bytes,
            "seed": self._seed,
            "source": _source,
        }
        return own.get(name) or self._questions[name]

    def _is_date(self, timestamp: str) -> bool | Slow:
        """The first answer may have to search large outputs."""
        answer = partial(self._context.run.is_date, timestamp)
        has_read, self._has_read_dates = self._has_read_dates, True
        return answer() if has_read else Slow(answer)

    def _seed(self, item: int) -> str:
        """Counted by item, since jobs for different items may come in any order."""
        if item not in self._seeds:
            drawn = _seeds_drawn.setdefault(self._context, Counter())
            drawn[item] += 1
            named = f"{self._context.host.seed} {item} {drawn[item]}"
            self._seeds[item] = hashlib.sha256(named.encode()).hexdigest()
        return self._seeds[item]


def _outcome_of(work: Callable[..., Any], *arguments: Any) -> bytes:
    try:
        return _encode({"value": work(*arguments)})
    except NodeError as error:
        return _encode({"error": error.failure})


def _random_bytes(label: str, count: int) -> str:
    return hashlib.shake_256(label.encode()).hexdigest(count)


@cache
def _source(module: str) -> str:
    """A module of ours has a folder in its name, and a library has none."""
    folder = HERE / ("js" if "/" in module else "vendor")
    path = (folder / f"{module}.js").resolve()
    if not path.is_relative_to(folder) or not path.is_file():
        raise NodeError(f"The JavaScript module {module!r} is missing from this installation")
    return path.read_text(encoding="utf-8")


@cache
def _decoder(kind: type[T]) -> msgspec.json.Decoder[T]:
    return msgspec.json.Decoder(kind)


def decode(data: bytes | Raw, kind: type[T], *, in_slices: bool = False) -> T:
    """In slices, a large value lets other threads take turns. Its kind may then hold no `Raw`."""
    try:
        if in_slices and len(data) > LARGE_BYTES:
            return msgspec.convert(decode_large(data), kind)
        return _decoder(kind).decode(data)
    except RecursionError:
        raise NodeError("The JavaScript's result is nested too deeply") from None
    except msgspec.DecodeError as error:
        raise NodeError(f"The JavaScript's result cannot be read: {error}") from None
