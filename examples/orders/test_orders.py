"""Run these with `python -m pytest` in this folder."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from app import app
from fastapi.testclient import TestClient
from orders import Decision, Order, charge, orders

from stepfold import VirtualRuntime

ORDER = Order(number="A-1", cents=4250)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def booked() -> list[str]:
    with closing(sqlite3.connect("books.db")) as books:
        return [entry for (entry,) in books.execute("select entry from entries")]


def test_an_order_expires_after_three_days(stepfold_runtime: VirtualRuntime) -> None:
    run = stepfold_runtime.start(orders, ORDER)
    stepfold_runtime.advance(timedelta(days=2, hours=23))
    assert booked() == ["reserve"]
    stepfold_runtime.advance(timedelta(hours=1))
    assert booked() == ["reserve", "release"]
    assert stepfold_runtime.result(run).state == "expired"


def test_a_crash_while_charging_charges_once(stepfold_runtime: VirtualRuntime) -> None:
    stepfold_runtime.crash_at(charge)
    run = stepfold_runtime.start(orders, ORDER)
    stepfold_runtime.signal(run, "decision", Decision(approved=True))
    assert stepfold_runtime.result(run).state == "charged"
    assert stepfold_runtime.crashes == 1
    assert booked() == ["reserve", "charge"]


def test_an_order_is_decided_once() -> None:
    with TestClient(app) as client:
        assert client.post("/orders/A-1/decision", json={"approved": True}).status_code == 404
        for _ in range(2):
            assert client.post("/orders", json=ORDER.model_dump()).status_code == 202
        assert client.post("/orders/A-1/decision", json={"approved": False}).status_code == 204
        while (progress := client.get("/orders/A-1").json())["status"] in ("running", "waiting"):
            pass
        assert progress["outcome"] == {"number": "A-1", "state": "declined"}
        assert client.post("/orders/A-1/decision", json={"approved": True}).status_code == 409
    assert booked() == ["reserve", "release"]
