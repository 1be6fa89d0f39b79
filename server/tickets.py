"""What the signature of a URL lets its holder answer, and what has become of that."""

import re
from collections.abc import Sequence
from typing import Literal
from urllib.parse import quote, urlsplit

from msgspec import Struct

from ..engine import events as e
from ..engine.data import Input, Millis
from ..engine.workflow import NodeName
from ..nodes.builtin.web.listening import WebRequest
from ..nodes.secrets import MASK
from ..runs.run import StoredRun
from ..scheduler import Runtime, Signer, steps_of
from .exchange import Exchange
from .routes import Segments

SIGNATURE = re.compile(r"(?:^|(?<=&))signature=(?P<token>[^/?&]*)(?P<suffix>/[^?&]*)?[?&]?")
"""Workflows from before the URL had a query append a suffix, or a `?` of their own, to it."""


class Ticket(Struct, frozen=True):
    run: str
    link: int | None = None
    """A resume URL serves each wait in turn, until the workflow reads a new one."""
    step: int | None = None
    """If set, it answers only the wait at this step. So the person who is led on to a page of a
    form, and has no resume URL, can open no other page. Nor can a reviewer approve another call."""


def ticket_of(signer: Signer, run_id: str, token: str) -> Ticket | None:
    if (link := signer.number_in(run_id, token)) is not None:
        return Ticket(run_id, link=link)
    if (step := signer.number_in(steps_of(run_id), token)) is not None:
        return Ticket(run_id, step=step)
    return None


async def request_at(exchange: Exchange, run_id: str, address: Segments) -> WebRequest:
    """The request at a resume URL as a node sees it, which is without its signature."""
    url = "/".join([exchange.runtime.settings.base_url, address[0], run_id, *address[1:]])
    query = SIGNATURE.sub(f"signature={MASK}&", exchange.query)
    return await exchange.request(url, {}, query)


def page_url(runtime: Runtime, run_id: str, step: int, suffix: str) -> str:
    address = f"{runtime.settings.base_url}/form-waiting/{run_id}/{quote(suffix)}"
    token = runtime.callbacks.signer.token_of(steps_of(run_id), step)
    return f"{address.removesuffix('/')}?signature={token}"


def receipt_url(runtime: Runtime, run_id: str, step: int) -> str:
    """It shows what has followed from the answer to the page at that step, and answers nothing.

    The first page has step 0. There is no host in it, so a form of one page needs no `--base-url`.
    """
    token = runtime.callbacks.signer.token_of(receipts_of(run_id), step)
    return f"{urlsplit(runtime.settings.base_url).path}/form-waiting/{run_id}?signature={token}"


def receipts_of(run_id: str) -> str:
    return f"{run_id} receipt"


Outcome = Literal["answered", "kept", "dropped", "overruled", "timed out", "called off"]
"""An early answer is kept until a wait takes it, or is dropped. An operator who ends a wait has
overruled it with data, or called it off without. So has a run that stops while it waits."""


class Use(Struct):
    """A request that was accepted, or the end of a wait that got none."""

    at: Millis
    outcome: Outcome
    link: int
    callback: e.Callback | None = None
    wait: "EndedWait | None" = None


class EndedWait(Struct, frozen=True):
    step: int
    suspended: e.RunSuspended
    inputs: Sequence[Input]
    end: e.Entry


def uses_of(run: StoredRun, ticket: Ticket) -> list[Use]:
    if ticket.step is None:
        return [use for use in all_uses(run) if use.link == ticket.link]
    return [use for use in all_uses(run) if use.wait and use.wait.step == ticket.step]


def all_uses(run: StoredRun) -> list[Use]:
    """They come from the log, since the state forgets what came to a link that is retired.

    `run` has not been folded yet.
    """
    uses: list[Use] = []
    accepted: dict[str, Use] = {}
    waiting: dict[NodeName, e.RunSuspended] = {}

    def end(node: NodeName, entry: e.Entry, outcome: Outcome, callback: str | None = None) -> None:
        step = run.state.steps[node]
        if (use := accepted.pop(callback or "", None)) is None:
            uses.append(use := Use(entry.at, outcome, run.state.link_at(step.job.rank).number))
        use.outcome = outcome
        use.wait = EndedWait(step.last_number, waiting.pop(node), step.job.inputs, entry)

    for entry in run.unfold():
        match event := entry.event:
            case e.CallbackAccepted(callback):
                uses.append(Use(entry.at, "kept", callback.link, callback))
                accepted[callback.id] = uses[-1]
            # The waits of a body have a `step`. They take signals, and have no URL.
            case e.RunSuspended(awaits="callback", step=0):
                waiting[event.node] = event
            case e.RunResumed(step=0) if event.node in waiting:
                end(event.node, entry, _outcome_of(event), event.callback)
            case e.RunFinished():
                for node in [each for each in waiting if each in run.state.steps]:
                    end(node, entry, "called off")
            case _:
                pass
    for name, use in accepted.items():
        link = run.state.links.get(use.link)
        if run.state.finished or link is None or name not in link.kept:
            use.outcome = "dropped"
    return uses


def _outcome_of(event: e.RunResumed) -> Outcome:
    if event.by == "operator":
        return "called off" if event.items is None else "overruled"
    return "answered" if event.by == "callback" else "timed out"


def acceptance(uses: list[Use], fingerprint: str | None) -> Use | None:
    """The first time that the request with this fingerprint was accepted."""
    return next((u for u in uses if u.callback and u.callback.fingerprint == fingerprint), None)
