"""What a type checker must infer, and what it must refuse. Checked against the installed wheel."""

# pyright: strict, reportUnnecessaryTypeIgnoreComment=error

from datetime import timedelta
from typing import Any, assert_type

from stepfold import AsyncRuntime, Flow, Run, Runtime, Workflow, step, workflow


def text(n: int) -> str: ...
@step(tries=2)
async def length(text: str) -> int: ...
@step
def both(n: int, text: str) -> bytes: ...
async def is_odd(n: int) -> bool: ...
def agree(n: int, text: str) -> bool: ...
def half(n: int) -> int: ...
def excuse(pair: tuple[int, str], error: str) -> None: ...


numbers = Workflow(int, name="numbers")
pairs = numbers.wait_for("text", str)

assert_type(numbers.then(text).then(length), Workflow[int, int])
assert_type(numbers.then(numbers.then(text)).sleep(timedelta(1)), Workflow[int, str])
assert_type(pairs.then(both), Workflow[int, bytes])
assert_type(numbers.attempt(text, both), Workflow[int, str | bytes])
assert_type(pairs.attempt(both, excuse), Workflow[int, bytes | None])
assert_type(numbers.branch(is_odd, text), Workflow[int, str | int])
assert_type(numbers.branch(is_odd, text, numbers.then(is_odd)), Workflow[int, str | bool])
assert_type(
    pairs.branch(agree, both, Workflow(tuple[int, str]).then(agree)), Workflow[int, bytes | bool]
)
assert_type(numbers.join(numbers, text, is_odd), Workflow[int, tuple[int, str, bool]])
assert_type(Workflow(list[str]).for_each(length), Workflow[list[str], list[int]])
assert_type(numbers.repeat_while(is_odd, half), Workflow[int, int])
assert_type(numbers.node("n8n-nodes-base.limit", 1), Workflow[int, list[Any]])

numbers.then(length)  # type: ignore
numbers.then(both)  # type: ignore
numbers.branch(text, half)  # type: ignore
numbers.for_each(half)  # type: ignore
numbers.repeat_while(is_odd, text)  # type: ignore
numbers.wait_for("text", str, timeout=timedelta(1)).then(both)  # type: ignore


async def use(sync: Runtime, runtime: AsyncRuntime) -> None:
    run = assert_type(sync.start(numbers.then(text), 1), Run[str])
    assert_type(await runtime.result(run), str)
    assert_type(sync.result(run.id), Any)
    sync.start(numbers, "1")  # type: ignore
    assert_type(await runtime.result(await runtime.start(nightly)), str)
    sync.start(body, "1")  # type: ignore


@workflow
async def body(flow: Flow, n: int) -> bytes:
    assert_type(await flow.run(length, await flow.run(text, n)), int)
    assert_type(await flow.wait_for("text", str), str)
    assert_type(await flow.wait_for("texts", list[str], timeout=timedelta(1)), list[str] | None)
    assert_type(await flow.wait_for("number", int | None), Any)
    assert_type(await flow.child(pairs, n), tuple[int, str])
    await flow.run(length, n)  # type: ignore
    await flow.run(both, n)  # type: ignore
    await flow.child(pairs, "1")  # type: ignore
    return await flow.run(both, n, text="1")


@workflow(cron="0 3 * * *")
async def nightly(flow: Flow) -> str: ...


assert_type(numbers.wait_for("number", int | None), Workflow[int, tuple[int, Any]])
assert_type(body, Workflow[int, bytes])
assert_type(nightly, Workflow[None, str])
assert_type(numbers.then(body), Workflow[int, bytes])
assert_type(Workflow(list[int]).for_each(text, concurrency=9), Workflow[list[int], list[str]])
