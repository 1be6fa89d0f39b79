"""The workflows that a seed picks."""

import copy

from support import chain, node, setter
from support.deployed import call, callee, schedule
from support.graphs import failing, random_workflow, wait

TICK_S = 4


def _approval(name, limit_ms=None, uses_stored_link=False):
    parameters = {"limit_ms": limit_ms, "uses_stored_link": uses_stored_link}
    return node(name, "probe.Approve", 1, parameters)


def _links_read_by(nodes):
    approvals = (each["parameters"] for each in nodes if each["type"] == "probe.Approve")
    return sum(not each["uses_stored_link"] for each in approvals)


def _link(document, source, target):
    outputs = document["connections"].setdefault(source, {"main": [[]]})["main"]
    outputs[0].append({"node": target, "type": "main", "index": 0})


def in_n8ns_order(document):
    return document | {"settings": document["settings"] | {"maxParallel": 1}}


class Workload:
    def __init__(self, random):
        self._random = random
        self.width = random.choice([1, random.randint(2, 8)])
        self._kinds = [self._send, self._approve, self._approve, self._wait]
        self._kinds += [self._mail, self._insert]
        first = self._main()
        self.versions = [first, self._edited(first)]
        self.callees = [
            self._child(),
            chain(self._send("Tell"), start=node("Failed", "errorTrigger"), id="handler"),
        ]
        clock = schedule({"field": "seconds", "secondsInterval": TICK_S})
        self.scheduled = chain(
            node("End"), start=clock, id="ticks", settings={"missedTicks": "all"}
        )

    @property
    def traits(self):
        main = self.versions[0]["nodes"]
        has_child = any(each["type"].endswith(".executeWorkflow") for each in main)
        child = self.callees[0]["nodes"] if has_child else []
        nodes = main + child
        has = {
            "parallel": self.width > 1,
            "second link": _links_read_by(main) > 1 or _links_read_by(child) > 1,
            "escalation": any(each["name"] == "Escalate" for each in nodes),
        }
        return {each["type"].rpartition(".")[2] for each in nodes} | set(filter(has.get, has))

    def _main(self):
        random = self._random
        kinds = [*self._kinds, self._send, self._call, self._call, self._count]
        main = random_workflow(random, kinds, reach=4 if self.width == 1 else 8) | {"id": "main"}
        for each in main["nodes"]:
            if each["type"].endswith(".wait"):
                each["parameters"]["amount"] = each["parameters"]["amount"] / 5
        for branch in range(0 if self.width == 1 else random.randint(1, 3)):
            source, y = "Start", 100 * random.randint(-3, 3)
            for letter in "AB"[: random.randint(1, 2)]:
                name = f"Side{branch}{letter}"
                main["nodes"].append(random.choice(kinds)(name) | {"position": [0, y]})
                _link(main, source, name)
                source = name
        main["settings"] |= {"errorWorkflow": "handler", "maxParallel": self.width}
        if random.random() < 0.3:
            main["settings"]["maxConcurrentRuns"] = random.randint(1, 2)
        return main

    def _child(self):
        random = self._random
        last = failing("Stop") if random.random() < 0.2 else setter("Mark", {"child": "yes"})
        steps = [random.choice(self._kinds)(name) for name in "AB"]
        if random.random() < 0.3:
            steps = [_approval("A", limit_ms=900), _approval("Escalate", uses_stored_link=True)]
        elif self.width > 1 and random.random() < 0.5:
            child = callee("child", steps[0], last, settings={"maxParallel": self.width})
            child["nodes"].append(steps[1])
            _link(child, "Called", "B")
            return child
        return callee("child", *steps, last)

    def _send(self, name, kind="probe.Send", parameters=None):
        retry = {"retryOnFail": self._random.random() < 0.8, "waitBetweenTries": 300}
        return node(name, kind, 1, parameters, **retry, continueOnFail=self._random.random() < 0.4)

    def _mail(self, name):
        return self._send(name, "probe.Mail")

    def _insert(self, name):
        return self._send(name, "probe.Insert", {"can_tell": self._random.random() < 0.5})

    def _approve(self, name):
        limit_ms = self._random.choice([None, None, 900])
        # A program's late answer under a key is its own choice, so only a person's may be late.
        # Waits that are open at once cannot be told apart, unless each reads a link of its own.
        uses_stored_link = limit_ms is None and self.width == 1 and self._random.random() < 0.6
        return _approval(name, limit_ms, uses_stored_link)

    def _call(self, name):
        waits = self._random.random() < 0.7
        return call("child", name, self._random.choice(["once", "once", "each"]), waits)

    def _count(self, name):
        return node(name, "probe.Count")

    def _wait(self, name):
        return wait(name, self._random.randint(1, 20))

    def _edited(self, document):
        edited = copy.deepcopy(document)
        edited["nodes"].append(setter("Added", {"version": "second"}, position=[0, -900]))
        _link(edited, "Start", "Added")
        return edited
