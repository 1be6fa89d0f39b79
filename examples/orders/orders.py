"""An order reserves its stock, waits three days for a decision, and is charged or released."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from typing import Literal

from pydantic import BaseModel

from stepfold import Workflow, current_step, step


class Order(BaseModel):
    number: str
    cents: int


class Decision(BaseModel):
    approved: bool


class Outcome(BaseModel):
    number: str
    state: Literal["charged", "declined", "expired"]


def book(entry: str, order: Order) -> None:
    """A step that a crash cuts short is called again, with the same key: so it books only once."""
    with closing(sqlite3.connect("books.db", timeout=60)) as books, books:
        books.execute("create table if not exists entries (key text unique, entry, number, cents)")
        books.execute(
            "insert or ignore into entries values (?, ?, ?, ?)",
            (current_step().idempotency_key, entry, order.number, order.cents),
        )


def reserve(order: Order) -> Order:
    book("reserve", order)
    return order


def is_approved(order: Order, decision: Decision | None) -> bool:
    return decision is not None and decision.approved


@step(tries=5, pause=timedelta(seconds=10))
def charge(order: Order, decision: Decision | None) -> Outcome:
    book("charge", order)
    return Outcome(number=order.number, state="charged")


def release(order: Order, decision: Decision | None) -> Outcome:
    book("release", order)
    return Outcome(number=order.number, state="declined" if decision else "expired")


orders = (
    Workflow(Order, name="orders")
    .then(reserve)
    .wait_for("decision", Decision, timeout=timedelta(days=3))
    .branch(is_approved, then=charge, otherwise=release)
)
