"""The orders behind FastAPI. Start it with `uvicorn app:app`. It checks nobody's identity."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from fastapi import FastAPI, HTTPException
from orders import Decision, Order, Outcome, orders
from pydantic import BaseModel

from stepfold import AsyncRuntime, Refusal, Run

runtime = AsyncRuntime("stepfold.db", [orders])


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncGenerator[None]:
    async with runtime:
        yield


app = FastAPI(lifespan=lifespan)


class Progress(BaseModel):
    status: str
    step: str | None
    outcome: Outcome | None


@app.post("/orders", status_code=202)
async def place(order: Order) -> Progress:
    """The number is the run's key, so an order that is sent twice is placed once."""
    return await progress_of(await runtime.start(orders, order, key=order.number))


@app.get("/orders/{number}")
async def look_up(number: str) -> Progress:
    return await progress_of(await run_of(number))


@app.post("/orders/{number}/decision", status_code=204)
async def decide(number: str, decision: Decision) -> None:
    try:
        await runtime.signal(await run_of(number), "decision", decision)
    except Refusal as refusal:
        raise HTTPException(409, str(refusal)) from None


async def run_of(number: str) -> Run[Outcome]:
    if not (runs := await runtime.runs("orders", key=number)):
        raise HTTPException(404, "There is no such order")
    return runs[0]


async def progress_of(run: Run[Outcome]) -> Progress:
    outcome = await runtime.result(run) if run.status == "success" else None
    return Progress(status=run.status, step=run.node, outcome=outcome)
