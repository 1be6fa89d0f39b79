"""What a body is composed of. Each part is awaited with the entry and with a label of its own."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from .steps import once, undo

SAGA_BEGUN, SAGA_DONE, GROUP_FAILED = "saga begun", "saga done", "group failed"


def _each(parts, entry, label):
    return [part(entry, f"{label}.{number}") for number, part in enumerate(parts)]


@dataclass
class Call:
    function: object
    refusals: int

    async def __call__(self, entry, label):
        await entry.call(self.function, label, self.refusals)


@dataclass
class Twins:
    """Calls that nothing tells apart but their order."""

    function: object
    copies: int

    async def __call__(self, entry, label):
        async def twin(number):
            await entry.call(self.function, label, copies=self.copies)
            entry.see(label, number)

        await asyncio.gather(*map(twin, range(self.copies)))


@dataclass
class Sleep:
    seconds: float
    is_asyncios: bool

    async def __call__(self, entry, label):
        if self.is_asyncios:
            await asyncio.sleep(self.seconds)
        else:
            await entry.flow.sleep(timedelta(seconds=self.seconds))
        entry.see(label, "slept")


@dataclass
class WaitFor:
    name: str
    timeout: timedelta | None

    async def __call__(self, entry, label):
        await entry.wait_for(self.name, label, self.timeout)


@dataclass
class Child:
    async def __call__(self, entry, label):
        await entry.child(label)


@dataclass
class Sequence:
    parts: list

    async def __call__(self, entry, label):
        for number, part in enumerate(self.parts):
            await part(entry, f"{label}.{number}")


@dataclass
class Gather:
    """After a failure, the others go on beside whatever comes next."""

    parts: list

    async def __call__(self, entry, label):
        await asyncio.gather(*_each(self.parts, entry, label))


@dataclass
class Group:
    parts: list

    async def __call__(self, entry, label):
        try:
            async with asyncio.TaskGroup() as group:
                for each in _each(self.parts, entry, label):
                    group.create_task(each)
        except ExceptionGroup:
            entry.see(label, GROUP_FAILED)
            raise


@dataclass
class Race:
    parts: list
    cancels_losers: bool

    async def __call__(self, entry, label):
        tasks = [asyncio.create_task(each) for each in _each(self.parts, entry, label)]
        for task in tasks:
            task.add_done_callback(lambda task: task.cancelled() or task.exception())
        done, losers = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        entry.see(label, [tasks.index(each) for each in done])
        for task in losers if self.cancels_losers else ():
            task.cancel()


@dataclass
class Timeout:
    part: object
    seconds: float

    async def __call__(self, entry, label):
        try:
            async with asyncio.timeout(self.seconds):
                await self.part(entry, label)
        except TimeoutError:
            entry.see(label, "timed out")


@dataclass
class Caught:
    part: object

    async def __call__(self, entry, label):
        try:
            await self.part(entry, label)
        except Exception as error:
            entry.see(label, type(error).__name__)
            entry.flow.report(label)


@dataclass
class Patch:
    async def __call__(self, entry, label):
        if entry.is_patched(label):
            await Caught(Call(once, 0))(entry, label)


@dataclass
class Saga:
    """Each booking is followed by a part that may take long, or fail."""

    bookings: list[tuple[Call, object]]

    async def __call__(self, entry, label):
        begun = []

        async def undo_all():
            for each in reversed(begun):
                await entry.call(undo, f"{each} undone")

        entry.see(label, SAGA_BEGUN)
        try:
            for number, (book, then) in enumerate(self.bookings):
                begun.append(f"{label} booking {number}")
                await book(entry, begun[-1])
                await then(entry, f"{label}.{number}")
        except (Exception, asyncio.CancelledError):
            undoing = asyncio.create_task(undo_all())
            try:
                await asyncio.shield(undoing)
            except asyncio.CancelledError:
                await undoing
                raise
            raise
        entry.see(label, SAGA_DONE)
