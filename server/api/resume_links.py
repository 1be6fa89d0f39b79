"""The addresses at which a run's open waits can be answered."""

from collections.abc import Iterator
from typing import Annotated
from urllib.parse import quote

from msgspec import Meta, Struct

from ...engine.step import Step
from ...scheduler import Runtime, TriggerContext
from ...store.rows import RunRow
from ..routes import segments_of
from .operation import Operations

OPERATIONS = Operations()


class ResumeLink(Struct):
    node: str
    methods: list[str]
    answer: Annotated[str, Meta(description="What following it says, if there is a choice.")]
    url: str


class ResumeLinks(Struct):
    links: list[ResumeLink]


@OPERATIONS.add("GET", "/runs/{run}/links", "operate")
async def resume_links(runtime: Runtime, run: RunRow) -> ResumeLinks:
    """Get the link of each wait of a run that a request could end now."""
    host = await runtime.callbacks.look_at(run.identity)
    state = host.run.log.state
    waits = (step for step, each in state.waits if each.awaits == "callback" and not step.id)
    links = [] if state.finished else [link for step in waits for link in _links_of(host, step)]
    return ResumeLinks(links)


def _links_of(host: TriggerContext, step: Step) -> Iterator[ResumeLink]:
    if (listener := host.run.program.listener(step.node)) is None:
        return
    methods: dict[str, list[str]] = {}
    for route in listener.callback_routes:
        methods.setdefault(route.path, []).append(route.method)
    host.link = host.run.log.state.link_at(step.job.rank).number
    for path in methods:
        root, *suffix = segments_of(path)
        kind = "form" if root == "form-waiting" else "webhook"
        is_own = listener.has_own_address
        url = host.step_url(step.last_number, kind) if is_own else host.resume_url(kind)
        address, _, signature = url.partition("?")
        address = "/".join([address, *(quote(each, safe="") for each in suffix)])
        for answer, query in listener.link_queries.items():
            yield ResumeLink(step.node, methods[path], answer, f"{address}?{query}{signature}")
