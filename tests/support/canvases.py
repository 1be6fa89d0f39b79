"""Workflows that have something to look at."""

from itertools import pairwise

from .models import agent, ai_node, attach, chat_model
from .workflows import node, setter, workflow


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


def help_desk():
    """Fifty nodes, as close together as in public templates, with notes and an agent."""
    teams = ("billing", "shipping", "returns", "accounts")
    deeds = (
        "Look up the customer in {}",
        "Is {} open?",
        "Normalise the fields of the {} ticket",
        "Tag {}",
        "Write the {} ticket to the weekly sheet",
        "Count {}",
        "Prepare a summary for the head of {}",
        "Notify {}",
        "Archive the {} conversation",
        "Close {}",
    )
    nodes = [
        setter("Read the message", {"text": "Where is my parcel?"}, position=[220, 0]),
        agent("={{ $json.text }}", name="Triage agent", settings={"position": [440, 0]}),
        setter("Choose a team", {"to": 1}, "number", position=[780, 0]),
        switch("Route", *map(str.title, teams), position=[1000, -48]),
    ]
    links = [f"{a} > {b}" for a, b in pairwise(["Start", *(each["name"] for each in nodes)])]
    notes = [
        note(
            "## Triage\nThe agent **reads** each message first.", (400, -140), width=460, height=520
        )
    ]
    for row, team in enumerate(teams):
        names, y = [each.format(team) for each in deeds], 320 * row - 480
        nodes += [node(name, position=[1300 + 200 * n, y]) for n, name in enumerate(names)]
        links += [f"{a} > {b}" for a, b in pairwise([f"Route:{row}", *names])]
        text = f"### The {team} team\nIt answers within {row + 2} hours."
        notes.append(note(text, (1240, y - 100), width=2040, height=290, color=row + 3))

    key = {"sessionIdType": "customKey", "sessionKey": "desk"}
    attached = {
        "model": [chat_model("Chat model"), chat_model("Spare model")],
        "memory": [ai_node("Memory", "memoryBufferWindow", 1.3, key)],
        "tool": [ai_node("Think", "toolThink", 1.1), ai_node("Calculator", "toolCalculator")],
    }
    for n, each in enumerate(each for kind in attached.values() for each in kind):
        each["position"] = [280 + 130 * n, 240]
    document = workflow([*nodes, *notes], links, name="Help desk", id="desk")
    return attach(document, "Triage agent", **attached)
