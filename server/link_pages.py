"""The pages that tell a person what has become of a link, and of the answer that they gave."""

from collections.abc import Callable

from msgspec import structs

from ..engine.data import Millis
from ..engine.state import Link
from ..nodes.builtin.web.forms.rendering import Button, notice
from ..nodes.builtin.web.listening import Progress, Response
from ..nodes.builtin.web.replying import FAILED, STARTED
from ..nodes.sdk.moments import to_datetime
from .tickets import Outcome, Use

_COUNTED = "This answer counted"
_KEPT = "This answer is kept"
_LATE = "This came too late"
_SECOND = "Another answer came first"
_USED = "This link has already been used. It was used on {}."
_ONCE = "Nothing was sent a second time."
_UNUSED = "Nothing was sent this time."

_OWN: dict[Outcome, tuple[str, str]] = {
    "answered": (_COUNTED, f"{_USED} {_ONCE}"),
    "kept": (_KEPT, f"{_USED} The answer came early, and will be taken in its turn. {_ONCE}"),
    "dropped": ("This answer was not used", "It came on {}, but the request never needed it."),
}
"""For the sender of a request that had been accepted before. Each text has a place for the time."""

_OTHERS: dict[Outcome, tuple[str, str]] = {
    "answered": (_SECOND, _USED),
    "kept": (_SECOND, _USED),
    "dropped": (_LATE, "The request no longer needs an answer."),
    "overruled": (_SECOND, "The request was answered in another way on {}."),
    "timed out": (_LATE, "This link has expired. The wait for an answer ran out on {}."),
    "called off": (_LATE, "The request was canceled on {}."),
}

_NEW_REQUEST = (
    "A new request is now waiting at the same link, and it may be meant for someone else."
    " Press the button only if you mean to give it this answer."
)


def about_use(use: Use, button: Button | None = None, *, is_own: bool = False) -> Response:
    """For the sender of that use's request if it `is_own`, and else for someone who came later."""
    heading, story = (_OWN if is_own else _OTHERS)[use.outcome]
    story = story.format(_when(use.at)) + ("" if is_own else f" {_UNUSED}")
    if button and button.fields:
        story += f"\n\n{_NEW_REQUEST}"
    return notice(heading, story, 409, button=button, is_good=is_own and use.outcome != "dropped")


def some_answer(use: Use) -> Response:
    """For someone who may or may not be the one who has answered."""
    story = f"It was used on {_when(use.at)}, and that answer counted. {_UNUSED}"
    return notice("This link has already been used", story, 409, is_good=True)


def no_answer(is_over: bool, cause: str) -> Response:
    """For a link at which no wait has ended."""
    if is_over:
        return notice(_LATE, f"The request is over, and takes no answer. {_UNUSED}", 409)
    return notice("Nothing was sent", f"{cause}.", 409)


def not_valid(status: int) -> Response:
    advice = "Check that you have all of it, since a long link is easily cut short."
    return notice("This link is not valid", f"{advice} Nothing was sent.", status)


def forgotten(status: int) -> Response:
    """For a good link whose run has been pruned."""
    story = f"The request is over, and no record of it is kept. {_UNUSED}"
    return notice("This link has expired", story, status)


def answers_arrived(status: int = 200) -> Response:
    """For a form whose run no longer has its data."""
    story = "The page that followed them is no longer kept."
    return notice("Your answers have arrived", story, status)


def kept() -> Response:
    return notice(_KEPT, "It came early, and will be taken in its turn.", 202)


def undecided() -> Response:
    story = "It is stored. Reload this page in a moment to see whether it counted."
    return notice("This answer has arrived", story, 202)


def counted(status: int = 200) -> Response:
    return notice(_COUNTED, "Thank you. You can close this page.", status)


def for_person(respond: Callable[[Progress], Response], progress: Progress) -> Response:
    """A page takes the place of stepfold's own JSON, and of silence. A workflow's reply stays."""
    reply = respond(progress)
    if progress.has_failed and reply.body == FAILED.body:
        page = notice(_COUNTED, "But something went wrong afterwards.", reply.status)
    elif reply.body == STARTED or (reply.is_empty and reply.status == 200):
        page = counted(reply.status)
    else:
        return reply
    kind = {"content-type": "text/html"}
    return structs.replace(page, headers=reply.headers | page.headers | kind)


def last_use(link: Link) -> str:
    """For the top of a form. A form has its own button, which is tied to the present wait."""
    used, lapsed = (max(times.values(), default=0) for times in (link.accepted, link.lapsed))
    if lapsed > used:
        return f"This link has expired: the wait for an answer ran out on {_when(lapsed)}."
    return f"This link has already been used, on {_when(used)}." if used else ""


def _when(at: Millis) -> str:
    return f"{to_datetime(at):%Y-%m-%d at %H:%M:%S} UTC"
