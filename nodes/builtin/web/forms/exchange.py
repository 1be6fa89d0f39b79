"""Shows a page, takes its answers, and says what has come of them.

A browser gets pages. Any other caller gets the JSON that n8n would give it.
"""

import secrets
from functools import partial
from hashlib import sha256

from msgspec import UNSET, msgpack, structs

from ....sdk.context import Context
from ....sdk.errors import NodeError
from ....sdk.threads import in_thread_if
from ....sdk.values import JsonObject, is_object, to_text
from ..listening import Inquiry, Progress, Rejection, Response, Taken, WebRequest, is_browser
from ..parts import Parts, contents, parts_of
from ..replying import FAILED
from .answers import item_of, keys_of
from .layout import answers_as_shown
from .page import Page, web_address
from .rendering import TURN, form, notice, redirect

WAITING_PATH = "/form-waiting/"

_CHANGED = Response({"message": "The form has changed since it was opened"}, 409)
_AT_WORK = "Your answers have arrived, and are being worked on. This page will go on by itself."


async def exchange(
    context: Context, request: WebRequest, page: Page, facts: JsonObject | None = None
) -> Taken | Response:
    """`facts` are added to the item. Only a POST is ever taken, so a link preview is harmless."""
    if request.method != "POST":
        return _blank(page, request.last_use)
    parts = await parts_of(request)
    turn = parts.fields.get(TURN, [page.turn])[-1]
    if page.turn and turn != page.turn:
        raise _closed()
    key = alias = None
    if turn and not page.turn:
        key = await in_thread_if(request.body.is_large, _key_of, request, parts)
        alias = _alias_of(turn)
    page, is_person = structs.replace(page, turn=turn), is_browser(request.headers)
    answers, change = answers_as_shown(page, parts)
    taken = follow_up(page) if is_person else Taken([], page.awaits, partial(_to_script, page))
    if change is not None:
        changed = form(page, answers, change) if is_person else _CHANGED
        return structs.replace(taken, key=key, unless_repeat=changed)
    keyed = [*zip(keys_of(page.fields, facts or ()), answers, strict=True)]
    if faults := {name: fault for name, each in keyed if (fault := each.fault)}:
        if is_person:
            return form(page, answers)
        return Response({"message": "The form is not filled in correctly", "fields": faults}, 422)

    item = await item_of(context, request, page, keyed)
    item.json.update(facts or {})
    return structs.replace(
        taken,
        items=[item],
        is_for_this_wait=True,
        has_seen_wait=TURN in parts.fields,
        key=key,
        alias=alias,
    )


def follow_up(page: Page) -> Taken:
    """What a person is told once they have answered the page."""
    meanwhile = None
    if page.awaits != "nothing":
        meanwhile = notice("One moment", _AT_WORK, 202, title=page.title, css=page.css, pause_s=1)
    return Taken([], page.awaits, partial(_to_browser, page), meanwhile=meanwhile)


def inquiry(page: Page, turn: str) -> Inquiry:
    """For a browser that has sent the first page in that turn, and has lost the reply.

    If nothing has arrived, the page gets a new turn. Whoever knows a turn can follow its run, so
    a link must not be able to choose one.
    """
    blank = _blank(page, has_not_arrived=True)
    return Inquiry(blank.body, blank.status, blank.headers, alias=_alias_of(turn))


def before_the_wait(request: WebRequest) -> Response:
    """For a link that is opened before the run has reached its page."""
    if request.method == "POST":
        raise _closed()
    return notice("One moment", "The form will appear here once it is ready.", pause_s=2)


def _blank(page: Page, last_use: str = "", *, has_not_arrived: bool = False) -> Response:
    page = structs.replace(page, turn=page.turn or secrets.token_hex(16))
    return form(page, last_use=last_use, has_not_arrived=has_not_arrived)


def _alias_of(turn: str) -> str:
    return f"turn {turn}"


def _key_of(request: WebRequest, parts: Parts) -> str:
    """Of a first page's turn and its answers too: who goes back and changes them means it."""
    hasher = sha256(msgpack.encode(parts))
    for _, pieces in contents(request, {each.position for each in parts.uploads}):
        for piece in pieces:
            hasher.update(piece)
    return hasher.hexdigest()[:32]


def _closed() -> Rejection:
    """For answers to a page that the run is not waiting for."""
    message = "This page is not open. It may have been answered already, or its time may be up"
    return Rejection(409, message)


def _to_browser(page: Page, progress: Progress) -> Response:
    tell = partial(notice, title=page.title, css=page.css)
    reply, ending = progress.reply, page.ending
    if reply is None and progress.has_failed:
        return tell("Something went wrong", "Your response could not be processed.", 500)
    if reply is None or (reply.is_empty and reply.status < 300):
        return redirect(ending.redirect) if ending.redirect else tell("Thank you", ending.text)
    if target := _target_of(reply):
        return structs.replace(moved := redirect(target), headers=reply.headers | moved.headers)
    if is_object(reply.body) and (text := reply.body.get("formSubmittedText")):
        return tell("Thank you", to_text(text))
    return reply


def _to_script(page: Page, progress: Progress) -> Response:
    if (reply := progress.reply) is None:
        at_once = {"status": 200} if page.awaits == "nothing" else UNSET
        return FAILED if progress.has_failed else Response(at_once)
    if 300 <= reply.status < 400 and (target := _target_of(reply)):
        return Response({"formWaitingUrl" if WAITING_PATH in target else "redirectURL": target})
    return reply


def _target_of(reply: Response) -> str | None:
    """Where a node's reply sends the person. A path is on this server."""
    target = reply.headers.get("location") if 300 <= reply.status < 400 else None
    if target is None and is_object(reply.body):
        target = reply.body.get("redirectURL")
    if not isinstance(target, str):
        return None
    try:
        return target if target.startswith("/") else web_address(target)
    except NodeError:
        return None
