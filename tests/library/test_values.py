import json
import os
import subprocess
import sys
import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from enum import Enum, IntFlag
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypedDict, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import msgspec
import pytest
from jsonschema import Draft202012Validator
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainSerializer,
    PrivateAttr,
    RootModel,
    Secret,
    SecretBytes,
    SecretStr,
    create_model,
)

from stepfold import Refusal, RunFailed, Workflow
from stepfold.nodes.sdk.typed_values import as_json, as_type, schema_of

T = TypeVar("T")
BERLIN = ZoneInfo("Europe/Berlin")
MEETING = datetime(2027, 3, 25, 9, tzinfo=BERLIN)


@dataclass
class Box(Generic[T]):
    it: T


@attrs.define
class Attrs(Generic[T]):
    it: T


class Struct(msgspec.Struct, Generic[T], tag="s", rename="upper"):
    it: T


class Row(msgspec.Struct, Generic[T], tag="r", array_like=True):
    it: T


class Typed(TypedDict, Generic[T]):
    it: T


class Named(NamedTuple, Generic[T]):
    it: T


class Model(BaseModel, Generic[T]):
    it: T = Field(alias="IT")


@dataclass
class Pet:
    name: str


@dataclass
class Dog(Pet):
    tricks: int = 0


class Color(Enum):
    RED = "red"


class Rights(IntFlag):
    READ = 1
    WRITE = 2


class Summer(tzinfo):
    def utcoffset(self, dt):
        return timedelta(hours=bool(dt and 3 < dt.month < 11))


def model(kind, value, default=...):
    return create_model("M", it=(kind, default))(it=value)


def holders(value, kind):
    """The value inside each kind of container, with that container's annotation."""
    yield [value], list[kind]
    yield (1, value), tuple[int, kind | None]
    yield {"it": value}, dict[str, kind]
    yield {"it": value}, Typed[kind]
    for holder in (Box, Attrs, Struct, Row, Named):
        yield holder(value), holder[kind]
    yield Model[kind](IT=value), Model[kind]
    yield RootModel[list[kind]]([value]), RootModel[list[kind]]
    yield Box(Model[dict[str, Box[kind]]](IT={"a": Box(value)})), Box[Model[dict[str, Box[kind]]]]


def again(value, kind):
    return as_type(json.loads(json.dumps(as_json(value, kind))), kind)


@pytest.mark.parametrize(
    "value",
    [
        MEETING,
        datetime(2027, 10, 31, 2, 30, tzinfo=BERLIN),
        datetime(2027, 10, 31, 2, 30, tzinfo=BERLIN, fold=1),
        datetime(2027, 3, 28, 2, 30, tzinfo=BERLIN, fold=1),
        datetime(2027, 10, 31, 2, 30, fold=1),
        datetime(1880, 1, 1, 0, 0, 0, 5, tzinfo=BERLIN),
        time(9, tzinfo=BERLIN, fold=1),
        -(10**400),
        Decimal("1.10"),
    ],
    ids=lambda value: str(value)[:32],
)
def test_a_value_arrives_as_it_was_in_every_container(value):
    for held, kind in [(value, type(value)), *holders(value, type(value))]:
        assert repr(again(held, kind)) == repr(held)


def test_a_zone_survives_a_run_and_a_secret_is_refused(stepfold_runtime):
    def next_week(meeting: datetime) -> Box[datetime]:
        return Box(meeting + timedelta(days=7))

    def look_up(_):
        return model(SecretStr, "hunter2")

    weekly = Workflow(datetime, name="weekly").then(next_week)
    later = stepfold_runtime.result(stepfold_runtime.start(weekly, MEETING)).it
    assert (later.isoformat(), later.tzinfo) == ("2027-04-01T09:00:00+02:00", BERLIN)
    with pytest.raises((Refusal, RunFailed), match=r"a secret .* at `\$.it`"):
        stepfold_runtime.result(stepfold_runtime.start(Workflow(int, name="w").then(look_up), 1))


def test_text_that_looks_like_a_time_stays_text():
    text = "2027-03-25T09:00:00+01:00[Europe/Berlin]"
    assert as_json({MEETING: MEETING}) == {f"{text}[_fold=0]": f"{text}[_fold=0]"}
    assert as_type([text, as_json(MEETING)], Any) == [text, "2027-03-25T09:00:00+01:00"]
    kind = tuple[dict[datetime, Any], str]
    assert as_type([{text: text}, text], kind) == ({MEETING: text}, text)
    assert repr(as_type("2027-03-25T08:00:00Z[Europe/Berlin]", datetime)) == repr(MEETING)
    with pytest.raises(ValueError, match="datetime"):
        as_type("2027-03-25T09:00:00+01:00[Europe/Atlantis]", datetime)


@pytest.mark.parametrize(
    ("value", "kind", "cause"),
    [
        (SecretStr("hunter2"), SecretStr, "a secret"),
        (SecretBytes(b"hunter2"), SecretBytes, "a secret"),
        (Secret[int](7), Secret[int], "a secret"),
        (float("nan"), float, "NaN"),
        (datetime(2027, 1, 1, tzinfo=Summer()), datetime, "`Summer` would lose its rules"),
        (time(1, tzinfo=timezone(timedelta(seconds=30))), time, "whole minutes"),
        (Dog("Rex"), Pet, "`Dog` would be read back as its base `Pet`"),
        ({1: 1, "1": 2}, dict, "same text|not be read back"),
        ({1: 1}, dict[int | str, int], "read back as"),
        (10**5000, int, "digits"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_would_change_is_refused_in_every_container(value, kind, cause):
    for held, declared in holders(value, kind):
        with pytest.raises(ValueError, match=rf"({cause}).* - at `\$.+`") as refused:
            as_json(held, declared)
        assert "hunter2" not in str(refused.value)


def test_a_built_workflow_may_pass_a_subclass_in_every_container():
    for held, declared in holders(Dog("Rex"), Pet):
        assert "Pet(name='Rex')" in repr(as_type(as_json(held, declared, is_exact=False), declared))


def test_a_time_that_is_not_asked_for_as_one_is_plain_text_in_every_container():
    for kind in (Any, str):
        for (held, _), (_, declared) in zip(
            holders(MEETING, datetime), holders("", kind), strict=True
        ):
            assert "'2027-03-25T09:00:00+01:00'" in repr(as_type(as_json(held), declared))


@dataclass
class Cents:
    it: int

    def __post_init__(self):
        self.it *= 100


@dataclass
class Kennel:
    it: Pet


@attrs.define
class Hidden:
    _it: int = 0
    _lock: Any = attrs.field(factory=threading.Lock)


class Private(BaseModel):
    _it: int = PrivateAttr(0)
    _lock: Any = PrivateAttr(default_factory=threading.Lock)


def having(value, **attributes):
    for name, each in attributes.items():
        setattr(value, name, each)
    return value


@pytest.mark.parametrize(
    "value",
    [
        model(int, 5, Field(0, exclude=True)),
        model(Annotated[float, PlainSerializer(round)], 1.5),
        model(Annotated[int, AfterValidator(lambda n: n + 1)], 1),
        model(Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value)], "hunter2"),
        model(Annotated[datetime, PlainSerializer(datetime.timestamp)], MEETING),
        model(Any, [float("inf")]),
        model(str | date, date(2027, 1, 1)),
        having(Private(), _it=1),
        Hidden(1),
        Cents(1),
        Kennel(Dog("Rex")),
        having(Pet("Rex"), it=1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_class_that_would_lose_something_is_refused_without_an_annotation(value):
    with pytest.raises(ValueError, match=r" - at `\$\[0\]\._?it"):
        as_json([value])


def test_a_declared_model_that_cannot_be_read_back_is_refused():
    value = model(int, 5, Field(serialization_alias="out"))
    assert as_json(value) == {"out": 5}
    with pytest.raises(ValueError, match=r"(?s)cannot be read back.*it\s+Field required"):
        as_json(value, type(value))


def test_what_loses_nothing_is_not_refused():
    @dataclass
    class Derived:
        name: str
        upper: str = field(init=False)

        def __post_init__(self):
            self.upper, self.lock = self.name.upper(), threading.Lock()

        @cached_property
        def length(self):
            return len(self.name)

    class Defaults(BaseModel, extra="allow"):
        path: Path = "a"
        price: Decimal = 0
        cache: int = Field(0, exclude=True)
        notes: dict[str, Any] = {"at": (MEETING, Pet("Rex"), {1: Color.RED})}

    derived = Derived("a")
    assert (derived.length, as_json(derived)) == (1, {"name": "a", "upper": "A"})
    assert (as_json(Hidden()), as_json(Private())) == ({}, {})
    with pytest.warns(UserWarning, match="serializ"):
        assert as_json(Defaults(more=date(2027, 1, 1)))["more"] == "2027-01-01"
    assert again(Dog("Rex"), Pet | Dog) == Dog("Rex")
    assert as_json((Pet("A"), Dog("B")), tuple[Pet, Any])[1]["tricks"] == 0
    assert again(Model[int](IT=1), Model).it == 1


class Sparse(msgspec.Struct, omit_defaults=True):
    a: int | msgspec.UnsetType = msgspec.UNSET
    b: int = 1
    c: list[int] = []
    d: int = 2


def test_other_values_are_written_as_msgspec_writes_them():
    scalars = [UUID(int=1), Decimal("1E+3"), b"\xff", date.min, timedelta(-1, 3), Color.RED, 1e22]
    scalars += [datetime(2027, 1, 1, tzinfo=UTC), time(1, 2), Rights(3), "é", 2**70]
    classes = [Sparse(d=3), Struct(1), Row(1), Attrs(1), Named(1), OrderedDict(b=1, a=2)]
    value = [scalars, dict.fromkeys(scalars), classes]
    assert json.dumps(as_json(value)) == json.dumps(msgspec.to_builtins(value, str_keys=True))


def test_sets_are_written_in_the_same_order_by_every_process():
    program = """
from pydantic import create_model
from stepfold.nodes.sdk.typed_values import as_json
words = frozenset("fedcba")
model = create_model("M", it=(dict[str, set[frozenset[str]]], ...))
inside = model(it={"z": {words, frozenset("yx")}, "a": set()})
print(as_json([{*words, 10, 9, None, words}, inside]))
"""
    letters = list("abcdef")
    expected = [[9, 10, *letters, letters, None], {"it": {"z": [letters, ["x", "y"]], "a": []}}]
    env = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=env, text=True)
    assert printed.strip() == str(expected)


@pytest.mark.parametrize("kind", [Any, dict, dict[str, Any], Typed[list], Box[Any], Box | Pet])
def test_nothing_mutable_is_shared(kind):
    original = {"it": [[], {}]}
    stored = as_json(original)
    read = as_type(stored, kind)
    inner = read["it"] if isinstance(read, dict) else read.it
    parts = [part for each in (original["it"], stored["it"], inner) for part in (each, *each)]
    assert len(set(map(id, parts))) == 9


def test_the_depth_is_limited():
    assert as_json(json.loads("[" * 200 + "]" * 200))
    with pytest.raises(ValueError, match="limit of 200 levels"):
        as_json(json.loads("[" * 201 + "]" * 201))


@dataclass
class Tree:
    it: "list[Tree]"


SAMPLES = [None, True, 0, 3, 1.5, "1", "red", "2027-03-25T09:00:00+01:00[Europe/Berlin]", [], {}]
SAMPLES += [[1, 1], ["r", 1], {"name": "Rex"}, {"1": 1}]
SAMPLES += [{key: each} for each in SAMPLES for key in ("it", "IT")]


@pytest.mark.parametrize(
    "kind",
    [
        *(None, bool, int, float, str, Decimal, datetime, Color, Literal["red", 3], set[int]),
        *(Annotated[int, msgspec.Meta(gt=0), []], tuple[int, int], dict[int, int], int | None),
        *(Box[Rights], Attrs[int], Struct[int], Row[int], Typed[str], Named[int], Tree, Model[int]),
        *(Pet | Box[int], list[Pet | Dog], RootModel[list[int]], type(model(int | None, 1))),
        type(model(Annotated[str, BeforeValidator(str)], 1)),
    ],
    ids=str,
)
def test_a_schema_takes_all_that_can_be_read_and_refuses_something(kind):
    Draft202012Validator.check_schema(schema := schema_of(kind))
    refused = [each for each in SAMPLES if not Draft202012Validator(schema).is_valid(each)]
    assert refused
    for each in refused:
        with pytest.raises(ValueError):
            as_type(each, kind)


def test_there_is_an_empty_schema_where_none_can_be_made():
    assert schema_of(Any) == schema_of(threading.Thread) == schema_of("Undefined") == {}


def test_a_node_gets_a_time_without_the_name_of_its_zone(stepfold_runtime):
    passes = Workflow(dict, name="passes").node("n8n-nodes-base.noOp", 1)
    value = {"times": [datetime(2027, 1, 1, tzinfo=ZoneInfo("Europe/Berlin")), "12[a]"]}
    result = stepfold_runtime.result(stepfold_runtime.start(passes, value))
    assert result == [{"times": ["2027-01-01T00:00:00+01:00", "12[a]"]}]
