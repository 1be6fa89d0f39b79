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
from ..listening import Progress, Rejection, Response, Taken, WebRequest, is_browser
from ..parts import Parts, contents, parts_of
from ..replying import FAILED
from .answers import item_of
from .layout import answers_as_shown
from .page import Page, web_address
from .rendering import TURN, form, notice, redirect

WAITING_PATH = "/form-waiting/"

_CHANGED = Response({"message": "The form has changed since it was opened"}, 409)


async def exchange(
    context: Context, request: WebRequest, page: Page, facts: JsonObject | None = None
) -> Taken | Response:
    """`facts` are added to the item. Only a POST is ever taken, so a link preview is harmless."""
    if request.method != "POST":
        page = structs.replace(page, turn=page.turn or secrets.token_hex(16))
        return form(page, last_use=request.last_use)
    parts = await parts_of(request)
    turn = parts.fields.get(TURN, [page.turn])[-1]
    if page.turn and turn != page.turn:
        raise closed()
    key = None
    if turn and not page.turn:
        key = await in_thread_if(request.body.is_large, _key_of, request, parts)
    page, is_person = structs.replace(page, turn=turn), is_browser(request.headers)
    answers, change = answers_as_shown(page, parts)
    respond = partial(_to_browser if is_person else _to_script, page)
    if change is not None:
        changed = form(page, answers, change) if is_person else _CHANGED
        return Taken([], page.awaits, respond, key=key, unless_repeat=changed)
    if faults := {each.field.field_name: fault for each in answers if (fault := each.fault)}:
        if is_person:
            return form(page, answers)
        return Response({"message": "The form is not filled in correctly", "fields": faults}, 422)

    item = await item_of(context, request, page, answers)
    item.json.update(facts or {})
    return Taken(
        [item],
        page.awaits,
        respond,
        is_for_this_wait=True,
        has_seen_wait=TURN in parts.fields,
        key=key,
    )


def _key_of(request: WebRequest, parts: Parts) -> str:
    """Of a first page's turn and its answers too: who goes back and changes them means it."""
    hasher = sha256(msgpack.encode(parts))
    for _, pieces in contents(request, {each.position for each in parts.uploads}):
        for piece in pieces:
            hasher.update(piece)
    return hasher.hexdigest()[:32]


def closed() -> Rejection:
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
