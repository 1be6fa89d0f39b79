"""Checks what was entered in a form, and makes n8n's item of it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from ....sandbox import call_trusted
from ....sdk.context import Context
from ....sdk.items import Item
from ....sdk.json_input import json_or
from ....sdk.values import UNDEFINED, JsonObject, Value, is_array, to_number, to_text
from ..listening import WebRequest
from ..parts import Parts, Upload, stored
from .fields import Field
from .markup import sanitised
from .page import Page, control_name

_DATE_SCRIPT = Path(__file__).with_name("dates.js")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+")
_NOT_IN_KEY = re.compile(r"\W", re.ASCII)


class FieldAnswer:
    """What was sent for one field."""

    def __init__(self, field: Field, parts: Parts, position: int | None) -> None:
        """From the control at that position, or empty if the field had none."""
        texts, uploads = list[str](), list[Upload]()
        if position is not None:
            name = control_name(position)
            texts, uploads = parts.fields.get(name, []), parts.files.get(name, [])
        self.field = field
        self.uploads = uploads if field.field_type == "file" else []
        self.is_sent = bool(self.uploads if field.field_type == "file" else texts)
        self.text = texts[-1] if texts else ""
        self.is_choice = field.field_type in ("checkbox", "radio")
        self.ticked = [each for text in texts for each in _ticked(text)] if self.is_choice else []

    @property
    def fault(self) -> str | None:
        """In words for the person who has filled it in."""
        field, text = self.field, self.text.strip()
        if field.field_type == "html":
            return None
        is_filled = self.ticked if self.is_choice else self.is_sent and (self.uploads or text)
        if field.required_field and not is_filled:
            return "This is required."
        if self.is_choice:
            return _choice_fault(field, self.ticked) if self.ticked else None
        return _text_fault(field, text) if text else None

    async def value(self, context: Context) -> Value:
        field, text = self.field, self.text
        if field.field_type == "html":
            return str(sanitised(field.html))
        if not self.is_sent:
            return None
        match field.field_type:
            case "text" | "email":
                return text.strip()
            case "number":
                return to_number(text)
            case "checkbox":
                return self.ticked
            case "radio":
                return self.ticked[0] if self.ticked else UNDEFINED
            case "date" if text.strip() and field.format_date:
                arguments = (text.strip(), field.format_date, context.run.timezone)
                return await call_trusted(context, _DATE_SCRIPT, "formatDate", *arguments)
            case "file":
                files = [
                    {"filename": each.name, "mimetype": each.mime_type, "size": each.size}
                    for each in self.uploads
                ]
                return files if field.multiple_files or len(files) > 1 else files[0]
            case _:
                return text


def keys_of(fields: Sequence[Field], reserved: Iterable[str]) -> list[str | None]:
    """Where each field's value goes in the item, if anywhere.

    In n8n the last value with a name overwrites the others. So that one keeps the name here, and
    the others are numbered.
    """
    names = [each.field_name or (None if each.field_type == "html" else "") for each in fields]
    to_come = Counter([*names, *reserved, "submittedAt", "formMode"])
    taken, numbers = set(to_come), Counter[str]()
    keys: list[str | None] = []
    for name in names:
        key = name
        to_come[name] -= 1
        while name is not None and to_come[name] and key in taken:
            numbers[name] += 1
            key = f"{name}_{numbers[name]}"
        keys.append(key)
    return keys


async def item_of(
    context: Context, request: WebRequest, page: Page, answers: list[tuple[str | None, FieldAnswer]]
) -> Item:
    """Each answer comes with its key."""
    json: JsonObject = {}
    uploads: dict[str, Upload] = {}
    for json_key, answer in answers:
        name, value = answer.field.field_name, await answer.value(context)
        if value is not UNDEFINED and json_key is not None:
            json[json_key] = value
        for position, upload in enumerate(answer.uploads):
            key = _NOT_IN_KEY.sub("_", name) + (f"_{position}" if len(answer.uploads) > 1 else "")
            while key in uploads:  # as for two labels of one length, in another script than Latin
                key += "_"
            uploads[key] = upload
    files = dict(zip(uploads, await stored(context, request, [*uploads.values()]), strict=True))

    now = datetime.fromtimestamp(context.host.now() / 1000, ZoneInfo(page.timezone))
    at = now.isoformat(timespec="milliseconds")
    json["submittedAt"] = at.replace("+00:00", "Z") if page.timezone == "UTC" else at
    json["formMode"] = "production"
    return Item(json, binary=files or None)


def _ticked(text: str) -> list[str]:
    """n8n's pages send one JSON array. Ours send one for each box, and a script may send text."""
    listed = json_or(text)
    values = map(to_text, listed) if is_array(listed) else [text] if text else []
    return [each.strip() for each in values]


def _choice_fault(field: Field, ticked: list[str]) -> str | None:
    fewest, most = field.bounds
    if len(set(ticked)) < len(ticked) or not _are_offered(field, ticked):
        return "Choose from the options."
    if len(ticked) < fewest or 0 < most < len(ticked):
        return advice_on(field)
    return None


def advice_on(field: Field) -> str | None:
    """How many boxes to tick."""
    or_none = "" if field.required_field else ", or none"
    match field.bounds:
        case 0, 0:
            return None
        case fewest, 0:
            return f"Choose at least {fewest}{or_none}."
        case 0, most:
            return f"Choose at most {most}."
        case fewest, most:
            count = fewest if fewest == most else f"{fewest} to {most}"
            return f"Choose {count}{or_none}."


def _text_fault(field: Field, text: str) -> str | None:
    match field.field_type:
        case "number" if not math.isfinite(to_number(text)):
            return "Enter a number."
        case "email" if not _EMAIL.fullmatch(text):
            return "Enter an email address, such as name@example.com."
        case "date" if not _is_date(text):
            return "Enter a date, such as 2030-01-31."
        case "dropdown" if not _are_offered(field, [text]):
            return "Choose from the options."
        case _:
            return None


def _are_offered(field: Field, chosen: list[str]) -> bool:
    """Whatever the white space, since a browser changes line breaks."""
    offered = {tuple(option.split()) for option in field.options}
    return all(tuple(each.split()) in offered for each in chosen)


def _is_date(text: str) -> bool:
    with suppress(ValueError):
        return date.fromisoformat(text).isoformat() == text
    return False
