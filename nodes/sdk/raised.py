"""Keeps an exception as JSON, so that it can be raised again as its own type in any process.

The record only names classes. Nothing is imported for it, and it can choose only among the
exception classes that the process has loaded. A class that is not loaded cannot stand in an
`except` clause either, so its nearest loaded base serves as well.

The class's own `__new__` and `__init__` are never called, because nobody knows what they take. The
instance is made empty, and then given the recorded state.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from types import BuiltinFunctionType, MemberDescriptorType
from typing import Any, cast, get_type_hints
from uuid import UUID

import msgspec

from .typed_values import as_json, as_type
from .values import JsonObject

MAX_VALUE_BYTES = 256 * 1024
"""Some exceptions hold a whole document or a program's output, and every try records them."""
MAX_NESTING = 8
"""Of exceptions within exceptions."""

_KNOWN_TYPES = {
    kind.__name__: kind
    for kind in (tuple, set, frozenset, bytes, Decimal, UUID, datetime, date, time, timedelta)
}
"""A value of one of these comes back as it was even where it has no annotation."""
_SCRIPTS = {"__main__", "__mp_main__"}
_TEXT = "__recorded_text__"


def record_exception(error: BaseException) -> JsonObject:
    """Never fails. It leaves out each attribute that JSON cannot keep."""
    return _record(error, ())


def rebuild_exception(recorded: JsonObject) -> Exception | None:
    """None if neither its class nor a base more specific than `Exception` is loaded."""
    loaded = list(_subclasses(Exception))
    for position, name in enumerate(recorded.get("classes", ())):
        with suppress(Exception):  # a class that cannot be built gives way to its base
            kind = _find(name, loaded)
            if kind and (kind is not Exception or position == 0):
                return _with_text(kind, recorded)
    return None


def _record(error: BaseException, outer: tuple[int, ...]) -> JsonObject:
    outer = (*outer, id(error))
    state = _state_of(error)
    attributes = {name: kept for name, each in state.items() if (kept := _keep(each, outer))}
    bases = [each for each in type(error).__mro__ if issubclass(each, Exception)]
    recorded: JsonObject = {
        "classes": [_name_of(each) for each in bases if not _is_stand_in(each)],
        "text": _text(str, error),
        "attributes": attributes,
    }
    if isinstance(error, BaseExceptionGroup):
        group = cast(BaseExceptionGroup[BaseException], error)
        members = [_keep(each, outer) or _described(each) for each in group.exceptions]
        return recorded | {"args": [{"value": _text(str, group.message)}], "members": members}
    # An argument that is also an attribute shares that attribute's annotation.
    names = {id(state[name]): name for name in attributes}
    recorded["args"] = [
        {"attribute": names[id(each)]}
        if id(each) in names
        else _keep(each, outer) or _described(each)
        for each in vars(BaseException)["args"].__get__(error)
    ]
    with suppress(Exception):
        if _is_pydantics(type(error)):  # the inputs are left out, since they may hold secrets
            theirs = cast(Any, error)
            problems = theirs.errors(include_url=False, include_input=False, include_context=False)
            recorded["validation"] = as_json([theirs.title, problems])
    return recorded


def _state_of(error: BaseException) -> dict[str, Any]:
    """Its `__dict__`, its slots, and the fields of built-in classes, such as `errno`."""
    state = dict(vars(error))
    for kind in type(error).__mro__:
        for name, slot in vars(kind).items():
            # An AttributeError's `obj` may be anything, such as the application's settings.
            if isinstance(slot, MemberDescriptorType) and (kind, name) != (AttributeError, "obj"):
                with suppress(AttributeError):
                    # A built-in field reads as None while unset, but prints once set to None.
                    if (value := slot.__get__(error)) is not None or "__slots__" in vars(kind):
                        state[name] = value
    if isinstance(error, BaseExceptionGroup):
        del state["message"], state["exceptions"]
    return {
        name: value
        for name, value in state.items()
        if str(name).isidentifier() and (name == "__notes__" or not name.startswith("__"))
    }


def _keep(value: object, outer: tuple[int, ...]) -> JsonObject | None:
    with suppress(Exception):
        if isinstance(value, BaseException):
            fits = id(value) not in outer and len(outer) < MAX_NESTING
            return {"exception": _record(value, outer)} if fits else None
        stored, name = as_json(value), type(value).__name__
        if len(msgspec.json.encode(stored)) <= MAX_VALUE_BYTES:
            is_known = _KNOWN_TYPES.get(name) is type(value)
            return {"value": stored, "type": name} if is_known else {"value": stored}
    return None


def _described(value: object) -> JsonObject:
    return {"value": _text(repr, value)}


def _text(show: Callable[[Any], str], value: object) -> str:
    try:
        return show(value)[:MAX_VALUE_BYTES].encode(errors="backslashreplace").decode()
    except Exception:
        return f"<{type(value).__name__}>"


def _name_of(kind: type) -> JsonObject:
    """The file tells which module a script is when another process imports it."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    stem = _text(str, Path(file).stem) if isinstance(file, str) else None
    return {"module": str(kind.__module__), "name": kind.__qualname__, "file": stem}


def _subclasses(kind: type[Exception]) -> Iterator[type[Exception]]:
    """Those of one base come in the order of their definitions."""
    yield kind
    for each in type.__subclasses__(kind):
        yield from _subclasses(each)


def _find(name: JsonObject, loaded: list[type[Exception]]) -> type[Exception] | None:
    named = [each for each in loaded if each.__qualname__ == name["name"]]
    named = [each for each in named if not _is_stand_in(each)]
    found = [each for each in named if each.__module__ == name["module"]] or [
        each
        for each in named
        if _SCRIPTS & {each.__module__, name["module"]} and _name_of(each)["file"] == name["file"]
    ]
    return found[-1] if found else None


def _with_text(kind: type[Exception], recorded: JsonObject) -> Exception:
    """Where the text needs something that was not kept, a subclass of the same name gives it."""
    error = _build(kind, recorded)
    if _text(str, error) != recorded["text"]:
        with suppress(Exception):  # the class may allow no subclass
            error = _build(_stand_in(kind), recorded)
            vars(error)[_TEXT] = recorded["text"]
    return error


@lru_cache(maxsize=256)
def _stand_in(kind: type[Exception]) -> type[Exception]:
    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
    return type(kind.__name__, (kind,), names | {"__str__": _recorded_text})


def _recorded_text(error: Exception) -> str:
    return vars(error).get(_TEXT, "")


def _is_stand_in(kind: type) -> bool:
    return vars(kind).get("__str__") is _recorded_text


def _build(kind: type[Exception], recorded: JsonObject) -> Exception:
    hints = _hints(kind)
    state = {name: _value(kept, hints.get(name)) for name, kept in recorded["attributes"].items()}
    args = [
        state[each["attribute"]] if "attribute" in each else _value(each)
        for each in recorded["args"]
    ]
    if "members" in recorded and ExceptionGroup in kind.__mro__:
        members = [_value(each) for each in recorded["members"]]
        args.append([each if isinstance(each, Exception) else Exception(each) for each in members])
        error = _empty(kind, *args)
    elif _is_pydantics(kind):
        error = _validation_error(kind, *recorded["validation"])
    else:
        error = _empty(kind)
    vars(BaseException)["args"].__set__(error, args)
    for name, value in state.items():  # past any property or frozen `__setattr__`
        if isinstance(slot := getattr(kind, name, None), MemberDescriptorType):
            with suppress(AttributeError, TypeError):
                slot.__set__(error, value)
        else:
            vars(error)[name] = value
    return error


def _empty(kind: type[Exception], *args: Any) -> Exception:
    """Python allows only the `__new__` of the built-in base whose layout the class has."""
    for base in kind.__mro__:
        if isinstance(new := vars(base).get("__new__"), BuiltinFunctionType):
            with suppress(TypeError):
                return new(kind, *args)
    raise TypeError(f"{kind.__name__} cannot be made empty")


def _hints(kind: type[Exception]) -> dict[str, Any]:
    """An attribute has the type of its annotation, or else that of the parameter of its name."""
    hints: dict[str, Any] = {}
    for annotated in (kind.__init__, kind):
        with suppress(Exception):
            hints |= get_type_hints(annotated)
    return hints


def _value(kept: JsonObject, hint: Any = None) -> Any:
    if "exception" in kept:
        return rebuild_exception(kept["exception"]) or Exception(kept["exception"]["text"])
    value, known = kept["value"], _KNOWN_TYPES.get(kept.get("type", ""))
    for kind in filter(None, (hint, known)):
        with suppress(ValueError):
            typed = as_type(value, kind)
            # A parameter's annotation need not be true of the attribute that is named after it.
            if type(typed) is known if known else as_json(typed) == value:
                return typed
    return as_type(value, Any)


def _is_pydantics(kind: type) -> bool:
    """Its `ValidationError` keeps its state out of Python's reach."""
    return issubclass(kind, getattr(sys.modules.get("pydantic_core"), "ValidationError", ()))


def _validation_error(kind: Any, title: str, problems: list[JsonObject]) -> Exception:
    custom = sys.modules["pydantic_core"].PydanticCustomError
    lines = [
        {"type": custom(each["type"], each["msg"]), "loc": tuple(each["loc"]), "input": None}
        for each in problems
    ]
    return kind.from_exception_data(title, lines)
