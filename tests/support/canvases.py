"""Workflows that have something to look at."""

from .workflows import node, workflow


def note(text, position=(0, 0), **parameters):
    given = {"content": text, **parameters}
    return node(f"Note at {position}", "stickyNote", 1, given, position=list(position))


def switch(name, *outputs, **settings):
    """It sends each item to the output that its field `to` numbers, or else to the fallback."""

    def rule(number, output):
        operator = {"type": "number", "operation": "equals"}
        test = {"leftValue": "={{ $json.to }}", "rightValue": number, "operator": operator}
        conditions = {"combinator": "and", "conditions": [test]}
        return {"conditions": conditions, "renameOutput": True, "outputKey": output}

    rules = {"values": [rule(*each) for each in enumerate(outputs)]}
    parameters = {"rules": rules, "options": {"fallbackOutput": "extra"}}
    return node(name, "switch", 3.2, parameters, **settings)


def routing(*outputs):
    ways = [node(f"Way {n}", position=[520, 160 * n - 80]) for n in range(len(outputs))]
    links = [f"Route:{n} > Way {n}" for n in range(len(outputs))]
    return workflow(
        [switch("Route", *outputs, position=[220, 0]), *ways], ["Start > Route", *links]
    )
