"""What the signature of a URL lets its holder answer, and what has become of that."""

from urllib.parse import quote

from msgspec import Struct

from ..engine import events as e
from ..scheduler import Runtime, Signer
from ..store.interface import Store
from ..store.log_format import from_row

_OF_WAITS = {
    each.__name__ for each in (e.RunSuspended, e.RunResumed, e.CallbackAccepted, e.LinkRenewed)
}


class Ticket(Struct, frozen=True):
    run: str
    link: int | None = None
    """A resume URL serves each wait in turn, until the workflow reads a new one."""
    step: int | None = None
    """If set, it answers only the wait at this step. So the person who is led on to a page of a
    form, and has no resume URL, can open no other page."""


def ticket_of(signer: Signer, run_id: str, token: str) -> Ticket | None:
    if (link := signer.number_in(run_id, token)) is not None:
        return Ticket(run_id, link=link)
    if (step := signer.number_in(_pages(run_id), token)) is not None:
        return Ticket(run_id, step=step)
    return None


def page_url(runtime: Runtime, run_id: str, step: int, suffix: str) -> str:
    address = f"{runtime.settings.base_url}/form-waiting/{run_id}/{quote(suffix)}"
    token = runtime.callbacks.signer.token_of(_pages(run_id), step)
    return f"{address.removesuffix('/')}?signature={token}"


def _pages(run_id: str) -> str:
    return f"{run_id} page"


def uses_of(store: Store, ticket: Ticket) -> list[e.Entry]:
    """Each request that was accepted with it, and the end of each wait that got none.

    They come from the log, since the state forgets what came to a link that is retired.
    """
    uses: list[e.Entry] = []
    link, awaits = 0, None
    for entry in (from_row(row) for row in store.events(ticket.run) if row.type in _OF_WAITS):
        match event := entry.event:
            case e.LinkRenewed():
                link = event.link
            case e.RunSuspended():
                awaits = event.awaits
            case e.RunResumed() if event.by == "callback" or awaits != "callback":
                pass
            case _ if link == ticket.link or entry.step == ticket.step:
                uses.append(entry)
            case _:
                pass
    return uses


def acceptance(uses: list[e.Entry], fingerprint: str | None) -> e.Entry | None:
    """The first time that the request with this fingerprint was accepted."""
    for use in uses:
        event = use.event
        if isinstance(event, e.CallbackAccepted) and event.callback.fingerprint == fingerprint:
            return use
    return None
