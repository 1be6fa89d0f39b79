"""The service that the workflows call. It honours idempotency keys, and calls back."""

import asyncio
from collections import Counter, defaultdict

from stepfold.audit.payloads import Payloads
from stepfold.engine.errors import Refusal
from stepfold.engine.events import Callback
from stepfold.engine.outcomes import Deliver
from stepfold.nodes.items import Item


class World:
    def __init__(self, simulation):
        self._simulation = simulation
        self._keys = defaultdict(list)
        self._callbacks = 0
        self.arrivals = Counter()
        """By run and key."""

    async def answer(self, process, place, request, key):
        simulation, run_id = self._simulation, place[0]
        process.maybe_crash("before a call")
        if process.is_dead:
            await asyncio.Future()

        simulation.note(f"{process.name} calls for {place}")
        if not simulation.has_logged(run_id, key):
            simulation.surprises.append(f"the call for {place} left before it was logged")
        self.arrivals[run_id, key] += 1
        keys = self._keys[place]
        if key not in keys:
            keys.append(key)
            if "link" in request:
                self._call_back(place, request["link"])

        await asyncio.sleep(simulation.random.uniform(0, 0.5))
        process.maybe_crash("after a call")
        return {"ok": keys.index(key) >= request["refusals"], "try": keys.index(key) + 1}

    def _call_back(self, place, link):
        """Early or late, and sometimes twice."""
        simulation, (run_id, node, run_index, _) = self._simulation, place
        asked = f"{node} {run_index}"

        async def send(runtime):
            try:
                payloads = Payloads(runtime.store, runtime.row(run_id).identity)
            except Refusal:  # it has been pruned
                return
            self._callbacks += 1
            items = payloads.write_items([Item({node: asked})])
            callback = Callback(str(self._callbacks), link, items.payload, (node,), items)
            await runtime.post(run_id, Deliver(callback), payloads.unsaved)
            if simulation.is_unfinished(run_id):
                simulation.callbacks.append((run_id, callback.id))

        for _ in range(simulation.random.choice([1, 1, 2])):
            delay_s = simulation.random.choice([0, 0.3, 1, 4]) * simulation.random.random()
            simulation.request(delay_s, f"a callback for {asked} of {run_id}", send)
