"""Matches what was entered in a page with the form's present fields, even across a redeploy.

Controls are named by their position, as in n8n. So a first page also carries its layout, a list of
the fields that it showed, and the browser sends that back with the answers.
"""

from collections import defaultdict, deque
from hashlib import sha256

import msgspec
from msgspec import Struct

from .....engine.workflow import Node
from ..listening import Rejection
from ..parts import Parts
from .answers import FieldAnswer
from .fields import Field
from .page import Page

LAYOUT = "layout"
"""The name of the control that holds it."""


class _Shown(Struct, frozen=True, array_like=True):
    name: str
    """A hash, since a field's name in the item is not for the visitor."""
    kind: str
    label: str


class _Layout(Struct, frozen=True, array_like=True):
    edition: str
    fields: list[_Shown]


class Change(Struct, frozen=True):
    """The form asks something else now, so the person must see it again."""

    left_over: list[tuple[str, str]]
    """The label of each field that is gone, and what was entered in it."""


def edition_of(node: Node) -> str:
    """Of the form as it is written, since an expression may differ each time it is shown."""
    return _hash(msgspec.json.encode([node.version, node.parameters]))


def layout_of(page: Page) -> str:
    return msgspec.json.encode(_Layout(page.edition, [*map(_shown, page.fields)])).decode()


def answers_as_shown(page: Page, parts: Parts) -> tuple[list[FieldAnswer], Change | None]:
    """An answer for each present field. Fields that have only moved are no change."""
    layout = _layout_in(parts) if page.edition else None
    if layout is None or layout.edition == page.edition:
        return [FieldAnswer(field, parts, at) for at, field in enumerate(page.fields)], None

    places: defaultdict[tuple[str, str], deque[int]] = defaultdict(deque)
    for at, old in enumerate(layout.fields):
        if old.kind != "html":
            places[old.name, old.kind].append(at)
    answers: list[FieldAnswer] = []
    is_same = True
    for field in page.fields:
        new = _shown(field)
        free = places[new.name, new.kind]
        at = free.popleft() if free else None
        is_same &= new.kind == "html" or (at is not None and layout.fields[at] == new)
        answers.append(FieldAnswer(field, parts, at))

    gone = sorted(at for free in places.values() for at in free)
    if is_same and not gone:
        return answers, None
    entered = ((layout.fields[at].label, _entered(layout.fields[at], parts, at)) for at in gone)
    return answers, Change([(label, text) for label, text in entered if text])


def _layout_in(parts: Parts) -> _Layout | None:
    """A script sends none, and its fields count by their present positions."""
    if LAYOUT not in parts.fields:
        return None
    try:
        return msgspec.json.decode(parts.fields[LAYOUT][-1], type=_Layout)
    except msgspec.DecodeError:
        raise Rejection(400, f"The field {LAYOUT!r} is not as the page gave it") from None


def _shown(field: Field) -> _Shown:
    is_seen = field.field_type not in ("hiddenField", "html")
    label = field.field_label or field.field_name if is_seen else ""
    return _Shown(_hash(field.field_name.encode()), field.field_type, label)


def _entered(shown: _Shown, parts: Parts, position: int) -> str:
    if shown.kind in ("hiddenField", "password"):
        return ""
    answer = FieldAnswer(Field(shown.kind), parts, position)
    return ", ".join(answer.ticked) if answer.is_choice else answer.text


def _hash(data: bytes) -> str:
    return sha256(data).hexdigest()[:12]
