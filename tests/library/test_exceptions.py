import json
import runpy
import subprocess
import sys
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from urllib.error import URLError

import pytest
from pydantic import BaseModel, SecretStr, ValidationError

from stepfold.nodes.sdk.raised import rebuild_exception, record_exception


def stored(error):
    text = json.dumps(record_exception(error), allow_nan=False, ensure_ascii=False)
    return json.loads(text.encode())


def again(error):
    return rebuild_exception(stored(error))


def raised(function, *args):
    with pytest.raises(Exception) as caught:
        function(*args)
    return caught.value


@dataclass
class Card:
    last_digits: str


@dataclass(frozen=True)
class Declined(Exception):
    amount: Decimal
    at: datetime
    cards: list[Card]


class Limited(Exception):
    def __new__(cls, card, *, seconds):
        return super().__new__(cls)

    def __init__(self, card: Card, *, seconds):
        super().__init__(f"wait {seconds} s")
        self.card, self.seconds = card, seconds


class Slotted(LookupError):
    __slots__ = ("code", "hint", "unset")

    def __init__(self, code):
        self.code, self.hint = code, None


class Both(ValueError, OSError):
    pass


@pytest.mark.parametrize(
    ("error", "attributes"),
    [
        (Exception("plain", 1), ""),
        (KeyError(("a", 1)), ""),
        (ValueError(Decimal("1.10"), b"\xff"), ""),
        (Declined(Decimal("9.90"), datetime(2030, 1, 1, tzinfo=UTC), [Card("42")]), "amount cards"),
        (Limited(Card("42"), seconds=Decimal(3)), "card seconds"),
        (Slotted(7), "code hint"),
        (Both("both"), ""),
        (FileNotFoundError(2, "No such file", "a.txt"), "errno strerror filename filename2"),
        (TimeoutError(), "errno"),
        (raised(b"a\xff".decode), "encoding object start end reason"),
        (raised(json.loads, "[1,"), "msg doc pos lineno colno"),
        (subprocess.CalledProcessError(3, ["ls"], b"out", b"\xff"), "returncode cmd stdout stderr"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_an_exception_comes_back_as_it_was(error, attributes):
    rebuilt = again(error)
    assert (type(rebuilt), rebuilt.args, str(rebuilt)) == (type(error), error.args, str(error))
    for name in attributes.split():
        assert getattr(rebuilt, name) == getattr(error, name)


def test_exceptions_within_exceptions_come_back():
    refused = URLError(ConnectionRefusedError(111, "refused"))
    refused.add_note("while charging")
    refused.itself = refused
    group = again(ExceptionGroup("all", [refused, ExceptionGroup("some", [Slotted(1)])]))
    first, inner = group.exceptions
    assert (str(group), first.__notes__) == ("all (2 sub-exceptions)", ["while charging"])
    assert (type(first.reason), first.reason.errno) == (ConnectionRefusedError, 111)
    assert inner.exceptions[0].code == 1


def test_the_text_survives_what_cannot_be_kept():
    class Busy(Exception):
        def __init__(self):
            self.lock, self.code, self.token = threading.Lock(), 5, SecretStr("hunter2")

        def __str__(self):
            return f"locked: {self.lock.locked()}"

    rebuilt = again(again(Busy()))
    assert isinstance(rebuilt, Busy)
    assert (str(rebuilt), rebuilt.code) == ("locked: False", 5)
    assert "hunter2" not in str(stored(Busy()))


def test_recording_never_fails():
    class Awkward(Exception):
        def __str__(self):
            raise RuntimeError

        __repr__ = __str__

    error = Awkward(float("nan"), "\ud800", threading.Lock(), 10**5000)
    error.document = "x" * 1_000_000
    assert type(again(error)) is Awkward
    assert len(str(stored(error))) < 1000


def test_a_validation_error_keeps_its_problems():
    class Order(BaseModel):
        count: int

    error = raised(Order.model_validate, {"count": "many"})
    rebuilt = again(error)
    assert isinstance(rebuilt, ValidationError)
    assert str(rebuilt) == str(error)
    assert [(each["type"], each["loc"]) for each in rebuilt.errors()] == [
        ("int_parsing", ("count",))
    ]


def test_the_latest_definition_of_a_local_class_is_taken():
    def define():
        class Local(Exception):
            pass

        return Local

    first, second = define(), define()
    assert type(again(first())) is second


def test_a_class_that_is_not_loaded_gives_way_to_its_base_and_is_never_imported():
    def named(module, name, error):
        recorded = stored(error)
        recorded["classes"][0] |= {"module": module, "name": name}
        return rebuild_exception(recorded)

    assert type(named("tabnanny", "NannyNag", Slotted(1))) is LookupError
    assert "tabnanny" not in sys.modules
    assert named("builtins", "SystemExit", ValueError()) is None
    assert named("subprocess", "Popen", ValueError("ls")) is None
    assert again(KeyboardInterrupt()) is None


def test_a_script_and_the_module_of_its_file_share_their_classes(tmp_path):
    script = tmp_path / "shop.py"
    script.write_text("class SoldOut(Exception): pass\nresult = use(SoldOut)\n")

    def run_as(name, use):
        return runpy.run_path(str(script), {"use": use}, name)["result"]

    for writer, reader in [("__main__", "shops.shop"), ("shop", "__main__")]:
        recorded = run_as(writer, lambda kind: (stored(kind()), setattr(kind, "__qualname__", "")))

        def read(kind, recorded=recorded[0]):
            return type(rebuild_exception(recorded)) is kind

        assert run_as(reader, read)
