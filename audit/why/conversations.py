"""What a node said to its model, and what came of it."""

from collections.abc import Iterator

from ...nodes.ai.messages import Prompt
from ..model_calls import Reply, lines_of, usage
from ..phrases import listed
from .answer import MAX_CHAIN


def conversation_in(turns: list[tuple[Prompt, Reply]]) -> Iterator[str]:
    if not turns:
        return
    yield f"It made {listed([each.phrase for each in usage(turns)])}."
    for number, (prompt, reply) in enumerate(turns[:MAX_CHAIN], start=1):
        told = lines_of(prompt) if prompt.after else lines_of(prompt)[-1:]
        yield f"Call {number}. " + " | ".join(line.brief for line in (*told, *lines_of(reply)))
    if len(turns) > MAX_CHAIN:
        yield f"`history` has the other {len(turns) - MAX_CHAIN:,}."
