"""Random workflows with branches, joins, loops, waits and errors, and no JavaScript."""

from .workflows import node, setter, workflow

ITEMS = [{"n": n, "is_odd": n % 2 == 1, "is_small": n < 2, "is_none": False} for n in range(4)]
"""What the trigger of a random workflow is to be given."""

_LINEAR = ("noOp", "noOp", "set", "filter", "wait", "disabled")


def condition(name, field, kind="if", **settings):
    """An If or a Filter that tests a boolean field."""
    operator = {"type": "boolean", "operation": "true", "singleValue": True}
    test = {"leftValue": f"={{{{ $json.{field} }}}}", "rightValue": "", "operator": operator}
    options = {"caseSensitive": True, "typeValidation": "loose", "version": 2}
    conditions = {"options": options, "conditions": [test], "combinator": "and"}
    return node(name, kind, 2.2, {"conditions": conditions}, **settings)


def wait(name, amount, unit="seconds", **settings):
    return node(name, "wait", 1.1, {"amount": amount, "unit": unit}, **settings)


def loop(name, size=1, **settings):
    return node(name, "splitInBatches", 3, {"batchSize": size}, **settings)


def merge(name, inputs=2, **settings):
    return node(name, "merge", 3.2, {"numberInputs": inputs}, **settings)


def failing(name, **settings):
    return node(name, "stopAndError", 1, {"errorMessage": "refused"}, **settings)


def random_workflow(random, extra=(), *, may_fail=True, reach=4):
    """`random` is a `random.Random`. Each of `extra` makes one more kind of node from a name.

    Its Waits are short enough to stay in the foreground. Each node is fed from one of the last
    `reach` outputs, so a longer reach gives more branches.
    """
    graph = _Graph(random, extra, reach)
    for _ in range(random.randint(2, 9)):
        random.choice(
            [graph.add_step] * 3 + [graph.add_join] * 2 + [graph.add_if, graph.add_loop]
        )()
    if random.random() < 0.2 and may_fail:
        graph.add_failure()
    return workflow(graph.nodes, graph.links, order=random.choice(["v0", "v1", "v1"]))


class _Graph:
    def __init__(self, random, extra, reach):
        self.random, self.extra, self.reach = random, list(extra), reach
        self.nodes, self.links, self.outputs = [], [], ["Start:0"]

    def add(self, kind, make, *sources):
        """One source for each input."""
        name = f"{kind.title()}{len(self.nodes) + 1}"
        position = [200 * len(self.nodes), 100 * self.random.randint(-2, 2)]
        self.nodes.append(make(name) | {"position": position})
        self.links += [f"{source} > {name}:{index}" for index, source in enumerate(sources)]
        return name

    def output(self):
        return self.random.choice(self.outputs[-self.reach :])

    def field(self):
        return self.random.choice(["is_odd", "is_small", "is_none"])

    def step_after(self, source):
        kind = self.random.choice([*_LINEAR, *range(len(self.extra))])
        makers = {
            "noOp": lambda name: node(name, alwaysOutputData=self.random.random() < 0.2),
            "set": lambda name: setter(name, {name: "={{ $json.n }}"}),
            "filter": lambda name: condition(name, self.field(), "filter"),
            "wait": lambda name: wait(name, self.random.randint(1, 30)),
            "disabled": lambda name: node(name, disabled=True),
            **dict(enumerate(self.extra)),
        }
        return self.add(kind if kind in _LINEAR else "extra", makers[kind], source)

    def add_step(self):
        name = self.step_after(self.output())
        if self.random.random() < 0.15:
            self.links.append(f"{self.output()} > {name}:0")
        self.outputs.append(f"{name}:0")

    def add_if(self):
        name = self.add("if", lambda name: condition(name, self.field()), self.output())
        self.outputs += [f"{name}:0", f"{name}:1"]

    def add_join(self):
        sources = [self.output() for _ in range(self.random.choice([2, 2, 3]))]
        if self.random.random() < 0.3:  # nothing feeds it, so only v0 starts it
            sources[self.random.randrange(len(sources))] = f"{self.add('source', node)}:0"
        self.outputs.append(f"{self.add('merge', lambda n: merge(n, len(sources)), *sources)}:0")

    def add_loop(self):
        name = self.add("loop", lambda name: loop(name, self.random.randint(1, 3)), self.output())
        last = self.step_after(f"{name}:1")
        self.links.append(f"{last}:0 > {name}:0")
        self.outputs += [f"{last}:0", f"{name}:0"]

    def add_failure(self):
        settings = {
            "retryOnFail": self.random.random() < 0.5,
            "onError": self.random.choice(["stopWorkflow", "continueRegularOutput"]),
        }
        self.add("stop", lambda name: failing(name, **settings), self.output())
