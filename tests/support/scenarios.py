"""Reads a scenario: a workflow, and the things that then happen to its run.

order v0                         A setting: order, width, timeout, until, max_steps, items or doubt
Name = kind arguments flags      A node, of one of KINDS, with any of FLAGS
A > B:1 > C                      Connections. `Start` is the trigger, and others are No Ops
child A > B                      A sub-workflow that runs these nodes, for the kind `call`
service 500 drop stall 200       How the service answers each request in turn. Then, with 200
then VERB arguments              What happens once the runs can go no further: see transcripts.py
"""

from dataclasses import dataclass, field
from itertools import pairwise

from .deployed import call, callee
from .faults import post
from .graphs import condition, failing, loop, merge, wait
from .http import request_node
from .workflows import code, node, workflow

FLAGS = {
    "disabled": {"disabled": True},
    "always-output": {"alwaysOutputData": True},
    "once": {"executeOnce": True},
    "retry": {"retryOnFail": True, "maxTries": 0, "waitBetweenTries": 0},
    "continue": {"continueOnFail": True},
}


def _kinds(url):
    def posts(name, *paths):
        """Code that posts to each path in turn. A path may read `$vars`."""
        send = "await this.helpers.httpRequest({method: 'POST', url: `%s/%s`});"
        return code(name, "".join(send % (url, path) for path in paths) + "return {};")

    def approval(name, *days):
        limit = (
            {"limitWaitTime": True, "resumeAmount": int(days[0]), "resumeUnit": "days"}
            if days
            else {}
        )
        return node(name, "wait", 1.1, {"resume": "webhook", **limit})

    return {
        "noOp": node,
        "if": condition,
        "filter": lambda name, field: condition(name, field, "filter"),
        "wait": lambda name, amount, unit: wait(name, int(amount), unit),
        "loop": lambda name, size: loop(name, int(size)),
        "merge": lambda name, inputs: merge(name, int(inputs)),
        "choose": lambda name: node(name, "merge", 3.2, {"mode": "chooseBranch"}),
        "fail": failing,
        "get": lambda name: request_node(f"{url}/{name.lower()}") | {"name": name},
        "post": lambda name: post(
            f"{url}/{name.lower()}", name, "={{ {at: $now.toUnixInteger()} }}"
        ),
        "posts": posts,
        "approval": approval,
        "call": lambda name: call("child", name),
    }


@dataclass
class Scenario:
    document: dict
    child: dict | None = None
    options: dict = field(default_factory=dict)
    replies: list = field(default_factory=list)
    deeds: list = field(default_factory=list)


def read_scenario(text, url):
    """Nodes lie on the canvas from top to bottom in the order in which they are first named."""
    nodes, links, kinds, scenario = {}, [], _kinds(url), Scenario({})
    for line in filter(None, text.splitlines()):
        match line.split():
            case ["#", *_]:
                pass
            case [name, "=", kind, *words]:
                nodes[name] = kinds[kind](name, *(word for word in words if word not in FLAGS))
                for flag in FLAGS.keys() & words:
                    nodes[name] |= FLAGS[flag]
            case ["child", *words]:
                steps = [nodes.pop(name, node(name)) for name in words[::2]]
                scenario.child = callee("child", *steps)
            case ["service", *replies]:
                scenario.replies += replies
            case ["then", *deed]:
                scenario.deeds.append(deed)
            case [key, value]:
                scenario.options[key] = int(value) if value.isdigit() else value
            case words:
                ends = words[::2]
                # In the middle of a chain, a number is the input; the chain goes on from output 0.
                links += [
                    f"{a if not n else a.split(':')[0]} > {b}"
                    for n, (a, b) in enumerate(pairwise(ends))
                ]
                for name in (end.split(":")[0] for end in ends if end != "Start"):
                    nodes.setdefault(name, node(name))
    placed = [each | {"position": [0, 100 * n]} for n, each in enumerate(nodes.values())]
    options = scenario.options
    settings = {"executionTimeout": options.pop("timeout", -1)}
    if width := options.pop("width", None):
        settings["maxParallel"] = width
    if options.pop("doubt", None) == "holds":
        settings["holdCallsInDoubt"] = True
    scenario.document = workflow(placed, links, options.pop("order", "v1"), settings)
    return scenario
