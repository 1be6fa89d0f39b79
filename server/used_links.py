"""Chooses the page for a person whose request at a resume URL no wait has taken."""

from contextlib import suppress

from aiohttp import hdrs

from ..engine import events as e
from ..nodes.builtin.web.forms.rendering import Button, redirect
from ..nodes.builtin.web.listening import Rejection, Response
from ..nodes.sdk.threads import in_thread, in_thread_if
from ..runs.run import StoredRun
from ..store.rows import RunRow
from . import confirmation, fingerprints, link_pages
from .exchange import Exchange
from .routes import Segments
from .tickets import Ticket, Use, acceptance, receipt_url, request_at, uses_of
from .visits import follow_up
from .waits import waits_of

_SEND_A_KEY = "If it is meant for a later wait, send it with an Idempotency-Key header"


class MayBeStale(Rejection):
    """The request may have been meant for an earlier wait, which only its sender can tell."""

    def __init__(self, message: str, callback: e.Callback) -> None:
        super().__init__(409, f"{message}. {_SEND_A_KEY}")
        self.callback = callback


class UsedLink:
    """One refused request, and the run at whose link it came."""

    def __init__(self, exchange: Exchange, row: RunRow, ticket: Ticket, address: Segments) -> None:
        self._runtime = exchange.runtime
        self._exchange = exchange
        self._run = row.identity
        self._row = row
        self._ticket = ticket
        self._address = address

    async def page(self, rejection: Rejection) -> Response:
        """Tells a person what has become of the link, or leads them on through their form."""
        run = StoredRun(self._runtime.store, self._run)
        if not (uses := uses_of(run, self._ticket)):
            return link_pages.no_answer(run.state.finished is not None, str(rejection))
        if isinstance(rejection, MayBeStale):
            button = await self._button()
            own = acceptance(uses, rejection.callback.fingerprint)
            lapse = next((each for each in reversed(uses) if each.callback is None), uses[-1])
            return await in_thread(link_pages.about_use, own or lapse, button, is_own=bool(own))

        own = await self._own_use(uses)
        use = own or uses[-1]
        is_reviewers = self._ticket.link is None and self._address[0] != "form-waiting"
        if use.callback is None or use.wait is None or is_reviewers:
            return link_pages.about_use(use, is_own=bool(own))
        # Opening a form gives no answer. And nothing can be compared with an erased one.
        is_form_opened = self._exchange.method == hdrs.METH_GET and use.callback.step is not None
        is_unknown = is_form_opened or not self._run.salt
        receipt = receipt_url(self._runtime, run.id, use.wait.step)
        # A page's address and a link may be in different hands, so neither leads on from the other.
        is_page = self._ticket.link is None
        is_same_way = is_page == use.callback.is_from_page
        is_led = is_page and is_same_way
        if own is None and not is_unknown:
            return link_pages.about_use(use, Button("Go on", receipt) if is_led else None)
        if is_led or (own and is_same_way and await self._has_sequel(own)):
            return redirect(receipt)
        return link_pages.about_use(own, is_own=True) if own else link_pages.some_answer(use)

    async def _own_use(self, uses: list[Use]) -> Use | None:
        """The one in which this very request was accepted."""
        accepted = {each.callback.fingerprint for each in uses if each.callback}
        if not (accepted and self._run.salt):
            return None
        await self._exchange.body.receive()
        request = await request_at(self._exchange, self._run.id, self._address)
        arguments = self._run.salt, accepted, self._address, request
        is_large = self._exchange.body.is_large
        return acceptance(uses, await in_thread_if(is_large, fingerprints.of_request, *arguments))

    async def _has_sequel(self, use: Use) -> bool:
        """Whether it has answered a form that goes on afterwards."""
        host = await self._runtime.callbacks.look_at(self._run)
        taken = await follow_up(self._exchange, host, use.wait)
        return bool(taken and taken.meanwhile)

    async def _button(self) -> Button | None:
        """It gives the request to the wait that is open at the same address now, if one is."""
        exchange, ticket = self._exchange, self._ticket
        with suppress(Rejection):
            # They are read afresh, since this request may have lost a race.
            waits = await waits_of(self._runtime, self._row, ticket)
            step = waits.open_among(waits.listeners_at(self._address).get(exchange.method, {}))
            if step and waits.link.number == ticket.link:
                return await confirmation.button_for(exchange, ticket, step.last_number)
        return None
