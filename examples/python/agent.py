"""An agent that uses tools in a loop, and asks a person before it refunds anything.

No language model is called: `ask_model` is a scripted stand-in for one.
Kill it at any moment and run it again: it goes on from `agent.db`. Delete that to start anew.
"""

import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from stepfold import Flow, Runtime, current_step, step, workflow

MAX_TURNS = 20


@dataclass
class Action:
    tool: Literal["look_up", "refund", "answer"]
    argument: str


@step(tries=5, backoff=2, timeout=timedelta(minutes=2))
def ask_model(messages: list[str]) -> Action:
    """A scripted stand-in. A real one would send the messages to a model, and parse its reply."""
    script = [Action("look_up", "ann"), Action("refund", "A-1"), Action("refund", "A-2")]
    turn = len(messages) - 1
    return script[turn] if turn < len(script) else Action("answer", " ".join(messages[2:]))


@step(tries=3)
def look_up(customer: str) -> str:
    return f"{customer} has the orders A-1 and A-2."


@step(tries=3)
def refund(order: str) -> str:
    """It prints where a real step would call a payment provider, and give it the key."""
    print(f"Refunding {order}, with key {current_step().idempotency_key}")
    return f"{order} is refunded."


@workflow
async def support(flow: Flow, question: str) -> str:
    messages = [question]
    for _ in range(MAX_TURNS):
        action = await flow.run(ask_model, messages)
        if action.tool == "answer":
            return action.argument
        if action.tool == "look_up":
            messages.append(await flow.run(look_up, action.argument))
        elif await flow.wait_for("approval", bool, timeout=timedelta(days=2), about=action):
            messages.append(await flow.run(refund, action.argument))
        else:
            messages.append(f"The refund of {action.argument} was not approved.")
    return "A colleague will get back to you."


def main() -> None:
    with Runtime("agent.db", [support]) as runtime:
        run = runtime.start(support, "I am ann. Please refund my orders.", key="ticket 1")

        # This plays the reviewer. An answer names its request, so one that comes late or twice is
        # refused, and cannot approve the next refund.
        while (run := runtime.get(run)).status in ("new", "running", "waiting"):
            for request in run.waiting_for:
                is_approved = request.about["argument"] == "A-1"
                print(f"Request {request.id} is for {request.about}. Approved: {is_approved}")
                runtime.signal(run, "approval", is_approved, request=request.id)
            time.sleep(0.05)

        print(runtime.result(run))


if __name__ == "__main__":
    main()
