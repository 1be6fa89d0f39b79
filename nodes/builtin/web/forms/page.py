"""One page of a form, with its expressions evaluated. A run that waits stores it."""

from typing import Literal

from msgspec import Struct

from ....sdk.errors import NodeError
from ..listening import Awaits
from .fields import Field

RECORDED = "Your response has been recorded"
SUBMIT = "Submit"

Mode = Literal["onReceived", "lastNode", "responseNode"]


class Ending(Struct, frozen=True, omit_defaults=True):
    """What follows a submission, unless a node replies."""

    text: str = RECORDED
    redirect: str | None = None


class Page(Struct, frozen=True, omit_defaults=True):
    title: str
    description: str
    """HTML, not yet sanitised."""
    fields: list[Field]
    awaits: Awaits
    button: str = SUBMIT
    css: str = ""
    prefill: dict[str, list[str]] = {}
    """By the fields' names."""
    ending: Ending = Ending()
    timezone: str = "UTC"
    """Of `submittedAt`."""
    turn: str = ""
    """Differs for each wait, and comes back with the answers, which fit no other wait.

    A first page has none of its own, and gets a new one each time that it is shown."""
    edition: str = ""
    """Differs when a redeploy has changed the form. A page that a run stores needs none."""


def control_name(index: int) -> str:
    """As in n8n, so that a site that posts to a form needs no change."""
    return f"field-{index}"


def web_address(given: str) -> str:
    """Where a browser may be sent. With no scheme, it is https."""
    from ada_url import URL

    text = given.strip()
    try:
        url = URL(text if "://" in text else f"https://{text}")
    except ValueError:
        url = None
    if url is None or url.protocol not in ("http:", "https:"):
        raise NodeError(f"Cannot redirect to {given!r}, which is not a web address")
    return url.href
