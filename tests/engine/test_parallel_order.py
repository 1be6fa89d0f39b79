"""The rules for parallel branches on their own: without a store or real nodes, seeds are cheap.

A pretend node's outputs are a hash of all that a real one could see: its inputs, its run index, the
nodes that it reads and the state that it shares. So any difference in order that could matter to a
real node shows in the items.
"""

import os
import pickle
from random import Random
from zlib import crc32

import pytest

from stepfold.engine import events as e
from stepfold.engine import outcomes, reasons
from stepfold.engine.commands import RunAttempt, SetTimer
from stepfold.engine.data import ONE_EMPTY_ITEM, Batch
from stepfold.engine.decide import begin, decide
from stepfold.engine.fold import fold
from stepfold.engine.journal import Question
from stepfold.engine.state import RunState
from stepfold.engine.workflow import Connection, Footprint, Node, Ports, Workflow

SEEDS = int(os.environ.get("PARALLEL_SEEDS", 400))
LOOP_ROUNDS = 12


def random_graph(random):
    names = [f"N{number}" for number in range(random.randint(4, 14))]
    nodes, connections = {}, []
    for at, name in enumerate(names):
        inputs = random.choice([1, 1, 1, 2, 2, 3]) if at > 1 else min(at, 1)
        for index in range(inputs):
            for source in random.choices(names[max(0, at - 5) : at], k=random.choice([1, 1, 1, 2])):
                connections.append(Connection(source, random.choice([0, 0, 1]), name, index))
        if at > 2 and random.random() < 0.08:
            connections.append(Connection(name, 2, random.choice(names[1:at]), 0))
        footprint = Footprint(
            reads=tuple(random.sample(names, random.choice([0, 0, 0, 0, 1]))),
            reads_any_node=random.random() < 0.02,
            reads_state=("state",) * (random.random() < 0.08),
            changes_state=("state",) * (random.random() < 0.08),
            may_end_branch=random.random() < 0.04,
        )
        nodes[name] = Node(
            name,
            random.choice(["plain"] * 20 + ["waits"] * 5 + ["asks", "asks", "fails"]),
            position=(at, random.randint(0, 3)),
            ports=Ports(inputs, 3, random.choice([None, None, 1, inputs])),
            on_error=random.choice(["stopWorkflow", "continueRegularOutput"]),
            footprint=footprint,
        )
        if nodes[name].type == "asks":
            for tool in random.sample(["T1", "T2", "T3"], 2):
                nodes[tool] = Node(tool, "plain")
                connections.append(Connection(tool, 0, name, 0, "ai_tool"))
    connections.sort(key=lambda each: each.output)
    return nodes, tuple(dict.fromkeys(connections)), random.choice(["v0", "v1", "v1", "v1"])


class Play:
    """Drives a run as the scheduler would, and has its running nodes finish in a random order."""

    def __init__(self, workflow, random, max_steps):
        self.workflow, self.random = workflow, random
        self.state, self.now, self.shared, self.events = RunState(), 0, 0, []
        started = e.RunStarted("", 1, "cli", "N0", ONE_EMPTY_ITEM, "UTC", max_steps)
        self.append(begin(started))
        while not self.state.finished:
            if commands := self.tell(outcomes.PROCEED).commands:
                self.obey(commands)

    def append(self, events):
        self.events += events
        for event in events:
            fold(self.state, event, self.now)

    def tell(self, outcome):
        ready = decide(self.workflow, self.state, outcome, self.now)
        assert ready.events or ready.commands, "the run is stuck"
        self.append(ready.events)
        return ready

    def obey(self, commands):
        running = [self.state.steps[each.node] for each in commands if isinstance(each, RunAttempt)]
        timers = [each.at for each in commands if isinstance(each, SetTimer)]
        assert sum(not step.result for step in self.state.active) <= self.workflow.max_parallel
        if timers and (not running or self.random.random() < 0.7):
            self.now = min(timers)
        elif self.random.random() < 0.1:  # as a checkpoint does, so nothing may rely on identity
            self.state = pickle.loads(pickle.dumps(self.state))
        else:
            self.tell(self.outcome_of(self.random.choice(running)))

    def outcome_of(self, step):
        node, journal = self.workflow.nodes[step.node], step.journal
        if node.type == "waits" and not journal.waits:
            return outcomes.Suspend(node.name, self.now + self.random.randint(1, 10**6))
        if node.type == "asks" and not journal.answers:
            tools = [*self.workflow.sub_nodes(node.name)] * 2
            asked = (Question(tool, n, Batch(1, node.name)) for n, tool in enumerate(tools))
            return outcomes.Ask(node.name, tuple(asked))

        footprint = node.footprint
        read = self.workflow.nodes if footprint.reads_any_node else footprint.reads
        seen = [
            (node.name, step.run_index, step.job.inputs),
            [[task.outputs for task in self.state.tasks.get(name, ())[-1:]] for name in read],
            sorted((each.question.item, each.task.outputs) for each in journal.answers),
            self.shared if footprint.reads_state or footprint.changes_state else None,
        ]
        dice = Random(digest := crc32(repr(seen).encode()))
        if footprint.changes_state:
            self.shared = digest
        if footprint.may_end_branch and dice.random() < 0.5:
            return outcomes.Returned(node.name, None)
        if node.type == "fails" and dice.random() < 0.5:
            return outcomes.Threw(node.name, str(digest), (Batch(1, str(digest)),))
        counts = [dice.random() < 0.9, dice.random() < 0.6, step.run_index < LOOP_ROUNDS]
        outputs = (Batch(int(count), f"{digest} {n}") for n, count in enumerate(counts))
        return outcomes.Returned(node.name, tuple(outputs))

    @property
    def items(self):
        tasks = self.state.tasks.items()
        return {node: [(task.inputs, task.outputs) for task in each] for node, each in tasks}


def plays(seed, max_steps=2000):
    nodes, connections, order = random_graph(Random(seed))
    for width in (1, 8, 2):
        workflow = Workflow("", "", nodes, connections, order, max_parallel=width)
        yield Play(workflow, Random(seed), max_steps)


@pytest.mark.parametrize("part", range(4))
def test_each_node_gets_the_same_items_at_any_width(part):
    for seed in range(part, SEEDS, 4):
        in_order, *others = plays(seed)
        finished = in_order.state.finished
        if isinstance(finished.reason, reasons.TooManySteps):
            continue
        for play in others:
            assert play.state.finished.reason == finished.reason, seed
            assert play.state.finished.error == finished.error, seed
            if isinstance(finished.reason, reasons.NodeFailed | reasons.EndlessLoop):
                # Later branches may have begun, but all that n8n would have run has run.
                for node, runs in in_order.items.items():
                    assert play.items[node][: len(runs)] == runs, seed
            else:
                assert play.items == in_order.items, seed
                assert play.state.finished == finished, seed
                last, expected = play.state.last_task, in_order.state.last_task
                assert last is expected is None or last.outputs == expected.outputs, seed


def test_the_random_graphs_reach_every_rule():
    played = (play for seed in range(100) for limit in (2000, 5) for play in plays(seed, limit))
    events = [event for play in played for event in play.events]
    why = {(type(event), type(getattr(event, "reason", None))) for event in events}
    assert why >= {
        (e.NodePopped, reasons.OthersWaiting),
        *((e.NodeDeferred, reason) for reason in reasons.TurnReason.__args__),
        *((e.ResultDeferred, reason) for reason in reasons.ResultReason.__args__),
        (e.InputDeferred, reasons.JoinMayBeFed),
    }
    assert any(isinstance(event, e.WaitingReleased) and event.reason.is_early for event in events)
