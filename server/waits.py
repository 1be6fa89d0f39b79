"""The waits of a run that a request at one of its resume URLs could answer."""

from contextlib import suppress
from functools import cached_property

from ..engine.callbacks import about_to_wait, nodes_ahead, waits_on
from ..engine.events import UNFINISHED
from ..engine.state import Link
from ..engine.step import Step
from ..engine.workflow import NodeName
from ..nodes.builtin.web.listening import Listener, Rejection, Response, Taken, WebRequest
from ..scheduler import Runtime, TriggerContext
from ..store.rows import RunRow
from .intake import faults_hidden
from .routes import Segments, segments_of
from .tickets import Ticket

ENDED = "The run no longer waits for this"
OVER = "The run is over"

Listeners = dict[NodeName, Listener]


class Waits:
    """As the run's log has them, for the holder of one ticket."""

    def __init__(self, host: TriggerContext, ticket: Ticket) -> None:
        self._host = host
        self.ticket = ticket
        self.run = host.run.log
        self.workflow = host.run.workflow
        state = self.run.state
        coming = [step] if (step := about_to_wait(state, ticket.step)) else []
        tied = [step for step, _ in state.waits if step.last_number == ticket.step] or coming
        self.link: Link = state.links[state.last_link]
        """The ticket's, unless that has been retired."""
        if ticket.link is not None:
            self.link = state.links.get(ticket.link, self.link)
        elif tied:
            self.link = state.link_at(tied[0].job.rank)
        host.link = self.link.number
        steps = [*waits_on(state, self.link), *coming]
        self._open = {s.node: s for s in steps if ticket.step in (None, s.last_number)}

    @cached_property
    def _ahead(self) -> set[NodeName]:
        return nodes_ahead(self.workflow, self.run.state, self.link)

    def open_among(self, listeners: Listeners) -> Step | None:
        """The first of them that waits now, or that the ticket is for and is about to."""
        return next((step for node, step in self._open.items() if node in listeners), None)

    def listeners_at(self, address: Segments) -> dict[str, Listeners]:
        """By method. Those that wait now are first, and the others as they follow one another."""
        workflow, program, state = self.workflow, self._host.run.program, self.run.state
        in_play = {*state.tasks, *self.link.lapsed, *state.steps, *self._ahead}
        found: list[tuple[str, NodeName, Listener]] = []
        for name, node in workflow.nodes.items():
            listener = program.listener(name) if name in in_play and not node.disabled else None
            if listener and self._may_answer(name, listener):
                routes = listener.callback_routes
                methods = (each.method for each in routes if segments_of(each.path) == address)
                found += [(method, name, listener) for method in methods]
        places = {name: place - len(self._open) for place, name in enumerate(self._open)}
        found.sort(key=lambda each: places.get(each[1], len(workflow.ancestors(each[1]))))
        by_method: dict[str, Listeners] = {}
        for method, name, listener in found:
            by_method.setdefault(method, {})[name] = listener
        return by_method

    def _may_answer(self, name: NodeName, listener: Listener) -> bool:
        if not (listener.has_own_address and self.ticket.step is None):
            return True
        step = self.run.state.steps.get(name)
        return step is not None and step.journal.began_in_format_1

    async def offer(
        self, listeners: Listeners, request: WebRequest
    ) -> tuple[Taken | Response, tuple[NodeName, ...]]:
        """What the next node makes of the request, and all that would make the same of it.

        Each checks the caller for itself, so one that is open lets nobody past another's guard.
        """
        names = [name for name in listeners if name in self._open or name in self._ahead]
        if not names:
            raise Rejection(409, ENDED)
        taken, takers = await self._put_to(names[0], listeners, request), names[:1]
        if not isinstance(taken, Taken) or taken.is_for_this_wait:
            return taken, tuple(takers)
        for name in names[1:]:
            with suppress(Rejection):
                other = await self._put_to(name, listeners, request)
                if isinstance(other, Taken) and other.items == taken.items:
                    takers.append(name)
        return taken, tuple(takers)

    async def _put_to(
        self, name: NodeName, listeners: Listeners, request: WebRequest
    ) -> Taken | Response:
        context, details = self._host.context(name), None
        if (step := self._open.get(name)) and step.suspended:
            context, stored = self._host.context(name, step.job.inputs), step.suspended.details
            details = stored and self.run.payloads.read_json(stored)
        with faults_hidden(context):
            return await listeners[name].take(context, request, details)


async def waits_of(runtime: Runtime, row: RunRow, ticket: Ticket) -> Waits:
    """Refuses the request if the run is over."""
    if row.summary.status in UNFINISHED:
        waits = Waits(await runtime.callbacks.look_at(row.identity), ticket)
        if not waits.run.state.finished:
            return waits
    raise Rejection(409, OVER)
