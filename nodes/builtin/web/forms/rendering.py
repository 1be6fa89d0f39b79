"""The pages that a person sees."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import UNSET, Struct, structs

from ....sdk.items import File
from ....sdk.values import stringify
from ..listening import Response, Stored
from . import markup
from .answers import FieldAnswer, advice_on
from .fields import Field
from .layout import LAYOUT, Change, layout_of
from .page import Page, control_name

if TYPE_CHECKING:
    from jinja2 import Environment

TURN = "turn"
"""The name of the control that holds `Page.turn`."""
SENT = "stepfold-sent"
"""The query field in which a first page that has been sent gives its turn, to ask what followed."""

_TEMPLATES = Path(__file__).with_name("templates")
_PRIVATE = {"cache-control": "no-store", "referrer-policy": "no-referrer"}
"""A page's address may be all that it takes to answer it."""
_KEPT_FOR_BACK = {"cache-control": "private, no-cache"}
"""Back shows the same first page, whose turn starts no second run. Any other visit loads anew."""


class Control(Struct, frozen=True):
    """A field as it is shown."""

    name: str
    field: Field
    values: list[str]
    fault: str | None = None
    has_focus: bool = False
    """It is the first with a fault, so the browser scrolls to it."""


class Button(Struct, frozen=True):
    """It posts hidden fields to an address. Without any, it is a link."""

    label: str
    action: str
    fields: dict[str, str] = {}


def form(
    page: Page,
    answers: Sequence[FieldAnswer] = (),
    change: Change | None = None,
    last_use: str = "",
    has_not_arrived: bool = False,
) -> Response:
    """With `answers` it shows their faults, or else the `change` that a redeploy has made."""
    controls: list[Control] = []
    has_faults = False
    for index, (field, answer) in enumerate(zip_longest(page.fields, answers)):
        if answer is None or (change and not answer.is_sent):
            values = _first_values(field, page.prefill)
        else:
            values = answer.ticked or [answer.text]
        fault = answer.fault if answer and not change else None
        has_focus = bool(fault) and not has_faults
        controls.append(Control(control_name(index), field, values, fault, has_focus))
        has_faults |= bool(fault)
    status = 409 if change else 422 if answers else 200
    look = {"title": page.title, "css": page.css}
    remarks = {"change": change, "last_use": last_use, "has_not_arrived": has_not_arrived}
    shown = _rendered(
        "form.html", status, **look, **remarks, page=page, controls=controls, has_faults=has_faults
    )
    if page.edition and not answers:
        return structs.replace(shown, headers=shown.headers | _KEPT_FOR_BACK)
    return shown


def notice(
    heading: str,
    message: str = "",
    status: int = 200,
    *,
    title: str = "",
    css: str = "",
    downloads: Sequence[File] = (),
    button: Button | None = None,
    pause_s: int = 0,
    is_good: bool = False,
) -> Response:
    """`message` is text, unless it is `prose`. With a pause, the page loads itself again.

    It looks like bad news if its status is an error's, unless it `is_good`.
    """
    page = _rendered(
        "notice.html",
        status,
        title=title or heading,
        css=css,
        heading=heading,
        message=message,
        downloads=downloads,
        button=button,
        pause_s=pause_s,
        mood="pending" if pause_s else "good" if is_good or status < 400 else "bad",
    )
    return _with_files(page, downloads) if downloads else page


def _with_files(page: Response, downloads: Sequence[File]) -> Response:
    """In the page, a payload's name stands for its bytes, until that is sent."""
    parts: list[str | Stored] = []
    rest: str = page.body
    for file in downloads:
        before, _, rest = rest.partition(f';base64,{file.payload}"')
        parts += f"{before};base64,", Stored(base64=file.payload), '"'
    headers = page.headers | {"content-type": "text/html"}
    return structs.replace(page, body=UNSET, headers=headers, parts=[*parts, rest])


def redirect(url: str) -> Response:
    """With any other status, a browser might post the answers there too."""
    return Response(UNSET, 303, _PRIVATE | {"location": url})


def lead_on(suffix: str) -> Response:
    """Sends the browser to the page for which the node is about to wait."""
    return Response(UNSET, 303, _PRIVATE, page_suffix=suffix)


def _first_values(field: Field, prefill: dict[str, list[str]]) -> list[str]:
    given = prefill.get(field.field_name) or [field.default_value or field.field_value]
    match field.field_type:
        case "checkbox":
            return [each.strip() for text in given for each in (text, *text.split(","))]
        case "date":
            return [given[-1].partition("T")[0]]
        case _:
            return given[-1:]


def _rendered(template: str, status: int, **values: Any) -> Response:
    headers = _PRIVATE | {"content-security-policy": _policy()}
    return Response(page_templates().get_template(template).render(values), status, headers)


@cache
def _policy() -> str:
    """Whatever the sanitiser might miss, no script runs but ours."""
    script = page_templates().get_template("page.js").render()
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return f"script-src 'sha256-{digest}'; object-src 'none'; base-uri 'none'"


@cache
def page_templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment: Any = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"TURN": TURN, "SENT": SENT, "LAYOUT": LAYOUT}
    environment.filters |= {
        "advice": advice_on,
        "json": stringify,
        "layout": layout_of,
        "prose": markup.prose,
        "sanitised": markup.sanitised,
        "stylesheet": markup.stylesheet,
    }
    return environment
