"""Books the parts of a trip, and releases them if one fails or the run is canceled.

Kill it at any moment and run it again: it goes on from `saga.db`. Delete that to start anew.
"""

import asyncio
import time
from dataclasses import dataclass
from datetime import timedelta

from stepfold import Flow, RunFailed, Runtime, current_step, step, workflow


@dataclass
class Trip:
    id: str
    parts: list[str]


class SoldOut(Exception):
    pass


# These two print where a real step would call a supplier, and give it the idempotency key.


@step(tries=3, never_retry=SoldOut)
def book(trip: str, part: str) -> str:
    print(f"Booking the {part} for {trip}, with key {current_step().idempotency_key}")
    if part == "yacht":
        raise SoldOut(part)
    return f"{trip}/{part}"


@step(tries=100, backoff=2)
def release(trip: str, part: str) -> None:
    """It must do no harm if that part was never booked."""
    print(f"Releasing the {part} for {trip}, with key {current_step().idempotency_key}")


async def release_all(flow: Flow, trip: str, parts: list[str]) -> None:
    for part in reversed(parts):
        await flow.run(release, trip, part)


@workflow
async def book_trip(flow: Flow, trip: Trip) -> list[str]:
    begun: list[str] = []
    bookings: list[str] = []
    try:
        for part in trip.parts:
            begun.append(part)  # first, since a call that fails or is canceled may have acted
            bookings.append(await flow.run(book, trip.id, part))
        if not await flow.wait_for("paid", bool, timeout=timedelta(hours=1)):
            raise TimeoutError("the trip was not paid for")
    except (Exception, asyncio.CancelledError):
        # The shield keeps a cancel that comes now from cutting the clean-up short.
        releasing = asyncio.create_task(release_all(flow, trip.id, begun))
        try:
            await asyncio.shield(releasing)
        finally:
            await releasing
        raise
    return bookings


def main() -> None:
    trips = [
        Trip("Rome", ["flight", "hotel"]),
        Trip("Nice", ["flight", "yacht"]),
        Trip("Oslo", ["flight", "hotel"]),
    ]
    with Runtime("saga.db", [book_trip]) as runtime:
        for trip in trips:
            run = runtime.start(book_trip, trip, key=trip.id)

            # This plays the traveller, who pays for Rome and thinks better of Oslo.
            while (run := runtime.get(run)).status in ("new", "running", "waiting"):
                if run.waiting_for and trip.id == "Oslo":
                    runtime.cancel(run)
                elif run.waiting_for:
                    runtime.signal(run, "paid", True, request=run.waiting_for[0].id)
                time.sleep(0.05)

            try:
                print(f"{trip.id}: booked {runtime.result(run)}")
            except RunFailed as failure:
                print(f"{trip.id}: {failure.run.status}, {failure.run.error}")


if __name__ == "__main__":
    main()
