"""Python workflows whose runs are read and repaired. It also works as the module of `--app`."""

import asyncio
import os
from datetime import timedelta

from stepfold import Flow, Workflow, step, workflow

DAY = timedelta(days=1)
CALLS = []


class Declined(Exception):
    pass


@step(tries=2, pause=timedelta(0), never_retry=Declined)
def charge(card: str) -> str:
    CALLS.append(card)
    if card == "stolen":
        raise Declined("the card is stolen")
    if card == "down":
        raise OSError("the bank is down")
    return f"paid by {card}"


@step
async def square(n: int) -> int:
    CALLS.append(n)
    if n % 3 == 1 and "MENDED" not in os.environ:
        raise ValueError(f"bad {n}")
    return n * n


@step(rate=(1, timedelta(hours=1)))
async def ping(n: int) -> None:
    CALLS.append(n)


@step
async def note(text: str) -> None:
    CALLS.append(text)


@workflow
async def dunning(flow: Flow, card: str) -> str:
    while True:
        try:
            return await flow.run(charge, card)
        except (Declined, OSError):
            card = await flow.wait_for("card", str, timeout=DAY, about=card) or card


@workflow
async def saga(flow: Flow) -> None:
    await flow.run(note, os.environ.get("BOOKING", "book"))
    try:
        await flow.wait_for("confirm", bool)
    except asyncio.CancelledError:
        await flow.run(note, "undo")
        raise


@workflow
async def fan(flow: Flow, count: int) -> list[int]:
    deadline = asyncio.create_task(flow.sleep(DAY))
    calls = (flow.run(square, n) for n in range(count))
    results = await asyncio.gather(*calls, return_exceptions=True)
    deadline.cancel()
    return [each for each in results if isinstance(each, int)]


@workflow
async def strict(flow: Flow) -> list[int]:
    return list(await asyncio.gather(*(flow.run(square, n) for n in (1, 2, 3))))


@workflow
async def family(flow: Flow) -> None:
    await asyncio.gather(flow.child(fan, 1), flow.run(ping, 7), flow.run(ping, 8))


@workflow
async def votes(flow: Flow, count: int) -> int:
    cast = await asyncio.gather(*(flow.wait_for("vote", int, about=n) for n in range(count)))
    return sum(each or 0 for each in cast)


def sorry(card: str, error: str) -> str:
    return error


built = Workflow(str, name="built").attempt(charge, on_error=sorry)
side = Workflow(list[str], name="side").for_each(built, concurrency=2)
