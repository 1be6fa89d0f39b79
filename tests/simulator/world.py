"""What the workflows reach: a service, a mail server, a database and approvers.

Each counts the effects that it has had, by place.
"""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import msgspec

from stepfold.engine.data import NO_ITEMS
from stepfold.engine.errors import Refusal
from stepfold.engine.events import Callback
from stepfold.engine.outcomes import Deliver
from stepfold.nodes.http.doubt import Unanswered
from stepfold.nodes.sdk.items import Item
from stepfold.runs.payloads import Payloads
from stepfold.store.rows import Post, Write

SLOW_S = 2


@dataclass(frozen=True)
class Place:
    """One item of one step. It is the same place in a run's retries, and another in its forks."""

    run: str = field(compare=False)
    salt: bytes = field(repr=False)
    """A run hands it on to its retries and forks."""
    fork: str | None = field(repr=False)
    node: str
    run_index: int
    item: int

    @classmethod
    def of(cls, run, node, run_index, item):
        return cls(run.id, run.identity.salt, run.state.private_to, node, run_index, item)


class World:
    def __init__(self, simulation):
        self._simulation = simulation
        self._random = simulation.random
        self.results = {}
        """By idempotency key, the body that came with it and the status, or None while at work."""
        self._refused = Counter()
        self._transactions = []
        self._callbacks = 0
        self.asked = set()
        """The waits that an approver knows of: each a run, a node and its run index."""
        self.arrivals = Counter()
        """By run and key."""
        self.effects = defaultdict(Counter)
        """By the kind of service, and then by place."""
        self.disturbed = set()
        """The runs that were told of a passing fault, and so may have other data."""

    async def _arrive(self, process, place, key):
        simulation, run_id = self._simulation, place.run
        await self._unless_it_crashes(process, "before a call")
        simulation.note(f"{process.name} calls for {place}")
        if not simulation.has_logged(run_id, key):
            simulation.surprises.append(f"the call for {place} left before it was logged")
        self.arrivals[run_id, key] += 1

    async def _leave(self, process):
        await asyncio.sleep(self._random.uniform(0, 0.5))
        await self._unless_it_crashes(process, "after a call")

    async def _unless_it_crashes(self, process, where):
        process.maybe_crash(where)
        if process.is_dead:
            await asyncio.Future()

    def _disturbs(self, place, fault):
        if strikes := self._simulation.strikes("service"):
            self._simulation.note(f"for {place}, {fault}")
            self.disturbed.add(place.run)
        return strikes

    # A service that honours idempotency keys as Stripe does

    async def post(self, process, place, body, key):
        """The status. It refuses a place as often as the body says, and then acts."""
        await self._arrive(process, place, key)
        is_steady = "link" in body
        if not is_steady and self._disturbs(place, "the service turns the call away"):
            return self._random.choice([429, 503, 502])
        if key not in self.results:
            self.results[key] = body, None
            if not is_steady and self._disturbs(place, "the service is slow"):
                self._simulation.after(SLOW_S, lambda: self._work(place, body, key))
                raise Unanswered("timed out")
            self._work(place, body, key)
        first_body, status = self.results[key]
        if first_body != body:
            self._simulation.surprises.append(f"the key of {place} came with another body")
        await self._leave(process)
        if not is_steady and self._disturbs(place, "the gateway gives up"):
            return self._random.choice([502, 504])
        return status or 409

    def _work(self, place, body, key):
        is_refused = self._refused[place] < body["refusals"]
        (self._refused if is_refused else self.effects["service"])[place] += 1
        self.results[key] = body, 402 if is_refused else 200
        if "link" in body:
            self._click(place, body)

    # Drivers, which know no keys

    async def mail(self, process, place, key):
        await self._arrive(process, place, key)
        self.effects["mail"][place] += 1
        await self._leave(process)
        if self._disturbs(place, "the connection drops"):
            raise Unanswered("dropped")

    async def insert(self, process, place, key, keep_receipt):
        """One statement for many items. A transaction ends with its process."""
        await self._arrive(process, place, key)
        self._transactions.append(transaction := {"process": process, "status": "in progress"})
        try:
            await keep_receipt(key, len(self._transactions) - 1)
            await self._unless_it_crashes(process, "before its transaction commits")
            if self._disturbs(place, "the connection drops before the commit"):
                raise Unanswered("dropped")
            transaction["status"] = "committed"
            self.effects["rows"][place] += 1
        finally:
            if transaction["status"] == "in progress":
                transaction["status"] = "aborted"
        await self._leave(process)
        if self._disturbs(place, "the connection drops after the commit"):
            raise Unanswered("dropped")

    async def has_committed(self, number):
        transaction = self._transactions[number]
        while transaction["status"] == "in progress" and not transaction["process"].is_dead:  # noqa: ASYNC110
            await asyncio.sleep(0.5)
        return transaction["status"] == "committed"

    # Approvers

    def click_a_dead_link(self, run_id):
        """It is in the inbox at once, so it can come just as the run ends or is let go."""
        self._callbacks += 1
        callback = Callback(str(self._callbacks), -1, "", (), NO_ITEMS)
        post = Post(run_id, msgspec.json.encode(Deliver(callback)))
        self._simulation.note(f"a dead link of {run_id} is clicked")
        self._simulation.store.write([Write(posts=[post])], patience_s=0)
        if self._simulation.is_unfinished(run_id):
            self._simulation.callbacks.append((run_id, callback.id))

    def _click(self, place, body):
        """Early or late, and sometimes again. All approvals of a run listen at one address."""
        simulation, run_id = self._simulation, place.run
        asked, listeners = f"{place.node} {place.run_index}", tuple(body["listeners"])
        self.asked.add((run_id, place.node, place.run_index))

        async def send(runtime):
            try:
                payloads = Payloads(runtime.store, runtime.row(run_id).identity)
            except Refusal:  # it has been pruned
                return
            self._callbacks += 1
            items = payloads.write_items([Item({"answers": asked})])
            callback = Callback(
                *(str(self._callbacks), body["link"], items.payload, listeners, items),
                is_keyed=body["needs key"],
                listeners=listeners,
            )
            await runtime.ownership.post(run_id, Deliver(callback), payloads.unsaved)
            if simulation.is_unfinished(run_id):
                simulation.callbacks.append((run_id, callback.id))

        away_s = self._random.choice([0, 0, 1.3])
        for _ in range(self._random.choice([1, 2, 3])):
            delay_s = away_s + self._random.choice([0, 0.3, 1, 4]) * self._random.random()
            simulation.request(delay_s, f"a callback for {asked} of {run_id}", send)
