"""Notices a run that stays in memory although all its steps rest for long."""

from collections import Counter

LOOKS = 4
"""So many in a row, a second or more apart. That leaves time to see a child rest, and to commit."""


class MemoryWatch:
    def __init__(self, simulation):
        self._simulation = simulation
        self._seen = Counter()
        self._next_at = 0

    def look(self):
        """Call it when no process has anything to do."""
        simulation, now = self._simulation, self._simulation.time.seconds
        if now < self._next_at:
            return
        self._next_at = now + 1
        self._seen = Counter({each: self._seen[each] + 1 for each in self._resting(now)})
        for (process, run_id, _), looks in self._seen.items():
            if looks >= LOOKS:
                simulation.surprises.append(f"{process} keeps {run_id} in memory while it rests")

    def _resting(self, now):
        for process in self._simulation.processes:
            if process.is_ready and process.frozen_until < now and not process.runtime.is_stalled:
                for driver, _ in process.runtime.ownership.drivers.values():
                    if self._rests_for_long(driver.run):
                        yield process.name, driver.run.id, driver.run.state.seq

    def _rests_for_long(self, run):
        state, store = run.state, self._simulation.store
        ends_at = state.wait_ends_at
        is_soon = ends_at is not None and ends_at - self._simulation.time.now() < run.linger_ms
        children = (store.run(step.child) for step, _ in state.waits if step.child)
        return (
            state.is_resting
            and not is_soon
            and all(row and row.summary.status == "waiting" and not row.owner for row in children)
        )
