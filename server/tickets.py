"""What the signature of a URL lets its holder answer, and what has become of that."""

from urllib.parse import quote

from msgspec import Struct

from ..engine import events as e
from ..runs.run import StoredRun
from ..scheduler import Runtime, Signer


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


def uses_of(run: StoredRun, ticket: Ticket) -> list[e.Entry]:
    """Each request that was accepted with it, and the end of each wait that got none.

    They come from the log, since the state forgets what came to a link that is retired.
    `run` has not been folded yet.
    """
    uses: list[e.Entry] = []
    accepted: dict[str, e.Entry] = {}
    for entry in run.unfold():
        match event := entry.event:
            case e.CallbackAccepted(callback):
                accepted[callback.id] = entry
                uses += [entry] if callback.link == ticket.link else []
            case e.RunResumed(step=number) if number:
                pass  # the waits of a body take signals, and have no URL
            case e.RunResumed(by="callback", callback=str(name)):
                is_its_wait = run.state.steps[event.node].last_number == ticket.step
                uses += [accepted[name]] if is_its_wait and ticket.link is None else []
            case e.RunResumed(by="timer" | "operator"):
                step = run.state.steps[event.node]
                link = run.state.link_at(step.job.rank)
                is_its_wait = link.number == ticket.link or step.last_number == ticket.step
                uses += (
                    [entry] if is_its_wait and step.journal.waits[-1].awaits == "callback" else []
                )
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
