"""Parsing happens in a thread or in the sandbox, so that other runs go on meanwhile."""

import asyncio
import threading

import pytest

from stepfold.nodes.builtin.files import compression, contents, extract_from_file, tables
from support import chain, complete, node, plan_of, running
from support.files import carrying, convert, extract


@pytest.mark.parametrize(
    ("module", "function", "tested"),
    [
        (tables, "read_csv", extract("csv")),
        (contents, "store_pieces", convert("csv")),
        (extract_from_file, "json_from", extract("fromJson")),
        (compression, "_unpack", node("Unpack", "compression")),
    ],
)
def test_another_run_finishes_while_a_file_is_parsed(
    tmp_path, monkeypatch, module, function, tested
):
    began, other_finished, waits = threading.Event(), threading.Event(), []
    parse = getattr(module, function)

    def slowly(*arguments):
        began.set()
        waits.append(other_finished.wait(timeout=20))
        return parse(*arguments)

    async def both():
        async with running(tmp_path / "test.db") as runtime:
            heavy = chain(tested, pinData={"Start": [carrying("1", "a.zip", n=1)]})
            slow, _ = await runtime.start(plan_of(heavy))
            await asyncio.to_thread(began.wait, 20)
            quick, _ = await runtime.start(plan_of(chain(node("Nothing"))))
            await runtime.settled(quick)
            other_finished.set()
            await runtime.settled(slow)

    monkeypatch.setattr(contents, "SMALL_BYTES", 0)
    monkeypatch.setattr(module, function, slowly)
    complete(both())
    assert waits == [True]
