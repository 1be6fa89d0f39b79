"""One seed's history: requests and faults for a while, and then quiet until all has ended."""

import heapq
import itertools
import math
from random import Random

from stepfold.engine.events import UNFINISHED
from stepfold.nodes.sdk.json_input import items_from
from stepfold.nodes.sdk.permissions import Permissions
from stepfold.scheduler.upkeep import pruning
from stepfold.scheduler.upkeep.commits import Pace
from stepfold.store.interface import StoreError
from stepfold.store.rows import RunFilter
from support.deployed import deploy
from support.graphs import ITEMS
from support.running import created

from .checks import Examined
from .memory import MemoryWatch
from .operator import Operator
from .processes import Process, Time
from .workload import in_n8ns_order
from .world import World

FAULTS_END_S = 30
PATIENCE_S = 200
"""Without a commit. Longer than the longest Wait, freeze and setting back of the clock together."""
MAX_LENGTH_S = 3000
TURN_S = 0.0002


def odds_of(seed):
    """How likely each kind of fault is, wherever it can strike."""
    random = Random(f"odds {seed}")
    return {
        "crash": random.choice([0, 0.01, 0.04]),
        "store": random.choice([0, 0.03, 0.2]),
        "read": random.choice([0, 0, 0, 0.03]),
        "message": random.choice([0, 0.2]),
        "service": random.choice([0, 0, 0.05, 0.2]),
    }


class Simulation:
    World, Examined = World, Examined
    permissions = Permissions()

    def __init__(self, seed, db, workload):
        self.random, self.db, self.workload = Random(seed), db, workload
        self.time, self.world = Time(), self.World(self)
        self.store = created(db)
        self.processes, self.running = [], None
        self.odds = {}
        self._seed, self._memory = seed, MemoryWatch(self)
        self.story, self.surprises = [], []
        self.examined = {}
        self.has_pruned = False
        self.lost_answers = set()
        """The runs that had a commit of which their owner could not know."""
        self._progress_at = 0
        # What has been acknowledged
        self.entries, self.started, self.canceled, self.callbacks = [], {}, [], []
        self._agenda, self._requests, self._numbers = [], [], itertools.count()

    def without_faults(self):
        self.start_process()
        self.finish_with(self._deploy(*map(in_n8ns_order, self.workload.callees)))
        for number, version in enumerate(self.workload.versions):
            self.finish_with(self._deploy(in_n8ns_order(version)))
            self.finish_with(self._start(f"version {number}"))

    def with_faults(self):
        random = self.random
        for _ in range(random.randint(1, 3)):
            self.start_process()
        self._set_up()

        self.odds = odds_of(self._seed)
        for number in range(random.randint(2, 4)):
            moment = random.choice([1, self._moment()])
            for _ in range(random.choice([1, 1, 2])):
                self.request(moment, f"start {number}", self._start(str(number)))
        self._plan_changes()
        operator = Operator(self)
        faults = (self._kill, self._freeze, self._stop, self._jump, self._prune)
        for fault in (*faults, operator.cancel, operator.retry):
            for _ in range(random.choice([0, 1, 3])):
                self.after(self._moment(), fault)
        for _ in range(random.choice([0, 0, 1, 2])):
            self.after(self._moment(), operator.fork)
        operator.keep_looking()
        self.after(FAULTS_END_S, self.odds.clear)
        self._plan_the_rest()
        self._go_on_until_quiet()

    def _set_up(self):
        workload = self.workload
        self.finish_with(self._deploy(*workload.callees, workload.versions[0], workload.scheduled))

    def _plan_changes(self):
        self.request(self._moment(), "redeploy", self._deploy(self.workload.versions[1]))

    def _plan_the_rest(self):
        self.request(FAULTS_END_S, "undeploy", self._undeploy)

    def finish_with(self, work):
        self.request(0, work.__name__, work)
        self._go_on_until_quiet()

    def close(self):
        while self.processes:
            self._bury(self.processes[0])
        self.store.close()

    # What processes and the world tell it, and ask of it

    def note(self, *words):
        """They are only made into text if the story is told."""
        self.story.append((self.time.seconds, words))

    def strikes(self, fault, times=1):
        return self.random.random() < times * self.odds.get(fault, 0)

    def acknowledge(self, process, run_id, entries):
        self._progress_at = self.time.seconds if entries else self._progress_at
        self.entries += [(run_id, entry) for entry in entries]
        for entry in entries:
            self.note(process.name, "commits", run_id, entry.seq, entry.event)

    def has_logged(self, run_id, key):
        return run_id in self.examined or any(key in row.body for row in self.store.events(run_id))

    @property
    def has_plans(self):
        return bool(self._agenda or self._requests)

    def is_unfinished(self, run_id):
        row = self.store.run(run_id)
        return row is not None and row.summary.status in UNFINISHED

    def after(self, delay_s, action):
        heapq.heappush(self._agenda, (self.time.seconds + delay_s, next(self._numbers), action))

    def request(self, delay_s, about, work):
        """Asks one process after another, until one has done it."""

        def send():
            ready = [each for each in self.processes if each.is_ready]
            if not ready:
                self.after(0.5, send)
                return
            process = self.random.choice(ready)
            self.note(f"{process.name} is asked for {about}")
            self._requests.append((process, process.loop.create_task(work(process.runtime)), send))

        self.after(delay_s, send)

    def start_process(self, trying=None):
        self.processes.append(Process(self, f"process {next(self._numbers)}", trying))
        return self.processes[-1]

    def examine_finished(self):
        for row in self.store.runs(RunFilter()):
            if row.summary.status not in UNFINISHED and row.identity.id not in self.examined:
                self.examined[row.identity.id] = self.Examined(self.store, row)

    # Requests

    def _deploy(self, *documents):
        async def deployment(runtime):
            await deploy(runtime, *documents)

        return deployment

    async def _undeploy(self, runtime):
        runtime.services.deployments.refresh()
        if "ticks" in runtime.services.deployments.by_id:
            await runtime.workflows.undeploy(["ticks"])

    def _start(self, key):
        async def start(runtime):
            run_id = await self._start_run(runtime, key)
            self.started.setdefault(key, set()).add(run_id)
            self.running.maybe_crash("after it has acknowledged a start", times=10)

        return start

    async def _start_run(self, runtime, key):
        runtime.services.deployments.refresh()
        plan = runtime.services.deployments.plan("main", "Start")
        run_id, _ = await runtime.start(plan, items_from(ITEMS), key)
        return run_id

    # Faults

    def _moment(self):
        return self.random.triangular(0, FAULTS_END_S, 1)

    def _victim(self, fate):
        if ready := [each for each in self.processes if each.is_ready]:
            victim = self.random.choice(ready)
            self.note(f"{victim.name} {fate}")
            yield victim

    def _kill(self):
        for victim in self._victim("is killed"):
            victim.kill()

    def _stop(self):
        for victim in self._victim("is told to stop"):
            victim.stop()

    def _freeze(self):
        for victim in self._victim("freezes"):
            victim.frozen_until = self.time.seconds + self.random.uniform(1, 15)

    def _jump(self):
        by_ms = self.random.randint(-20_000, 20_000)
        self.note(f"the clock jumps by {by_ms} ms")
        self.time.offset_ms += by_ms

    def _prune(self):
        self.examine_finished()
        pace = Pace(lambda: self.time.seconds, sleep=lambda _: None)
        pruned = list(pruning.prune(self.store, pruning.Retention(keep=0), self.time.now(), pace))
        self.has_pruned |= any(pruned)
        self.note(f"{sum(map(len, pruned))} runs are pruned")

    # The passing of time

    def _go_on_until_quiet(self):
        self._progress_at = self.time.seconds
        while not self.surprises:
            deadline = min(self._progress_at + PATIENCE_S, MAX_LENGTH_S)
            self._review()
            now = self.time.seconds
            if self._agenda and self._agenda[0][0] <= now:
                heapq.heappop(self._agenda)[2]()
            elif wanting := [each for each in self.processes if each.wanted_at <= now]:
                self.running = self.random.choice(wanting)
                self.running.loop.take_turn()
                self.time.seconds += TURN_S
            elif self.has_plans or self._unfinished():
                self._memory.look()
                moments = [each.wanted_at for each in self.processes]
                self.time.seconds = min(
                    *moments, self._agenda[0][0] if self._agenda else math.inf, deadline
                )
            else:
                return
            if now >= deadline:
                self.surprises.append(f"these never end: {self._unfinished() or self._requests}")

    def _unfinished(self):
        return [row.identity.id for row in self.store.runs(RunFilter(UNFINISHED, limit=3))]

    def _review(self):
        """Sends again the requests that have failed, and replaces the processes that have ended."""
        for request in list(self._requests):
            process, task, send = request
            if task.done() or process.is_dead:
                self._requests.remove(request)
                error = None if not task.done() or task.cancelled() else task.exception()
                if error and not isinstance(error, StoreError):
                    raise error
                if error or not task.done() or task.cancelled():
                    self.after(0.5, send)
        for process in [each for each in self.processes if each.is_dead]:
            self._bury(process)
            if not process.is_isolated:
                self.after(self.random.uniform(0, 3), self.start_process)

    def _bury(self, process):
        self.processes.remove(process)
        self.running = process
        process.bury()
