"""The limits that one process has had to do with."""

import asyncio

from ...nodes.sdk.functions import Rate
from ..leases import Process
from .concurrency import ConcurrencyLimit
from .rate import RateLimit


class Limits:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._concurrency: dict[str, ConcurrencyLimit] = {}
        self._rates: dict[tuple[str, Rate], RateLimit] = {}

    def concurrency(self, function: str) -> ConcurrencyLimit:
        if function not in self._concurrency:
            self._concurrency[function] = ConcurrencyLimit(self._process, function)
        return self._concurrency[function]

    def rate(self, function: str, rate: Rate) -> RateLimit:
        if (function, rate) not in self._rates:
            self._rates[function, rate] = RateLimit(self._process, function, rate)
        return self._rates[function, rate]

    async def close(self) -> None:
        limits = (*self._concurrency.values(), *self._rates.values())
        tasks = [each.task for each in limits if each.task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
