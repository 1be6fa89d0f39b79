"""Simplified Custom Auth: a template of a request's parts, with `{{placeholders}}` in its text."""

import re

from ..sdk.errors import NodeError
from ..sdk.json_input import json_or
from ..sdk.paths import get_field
from ..sdk.values import UNDEFINED, JsonObject, Value, is_array, is_object, to_text
from .credential import Credential

_PLACEHOLDER = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")


def filled_template(credential: Credential) -> JsonObject:
    """An entry is left out if it holds an optional placeholder that has no value."""
    given = credential.object("placeholderValues")
    values = {name: to_text(value) for name, value in given.items() if value not in (None, "")}
    listed = json_or(credential.text("placeholderDefs"), None)
    optional = [
        get_field(each, "name")
        for each in (listed if is_array(listed) else [])
        if get_field(each, "optional") is True
    ]

    def fill(part: Value) -> Value:
        if is_object(part):
            return {key: each for key in part if (each := fill(part[key])) is not UNDEFINED}
        if is_array(part):
            return [each for each in map(fill, part) if each is not UNDEFINED]
        if not isinstance(part, str):
            return part
        missing = [name for name in _PLACEHOLDER.findall(part) if name not in values]
        if any(name in optional for name in missing):
            return UNDEFINED
        if missing:
            raise NodeError(f"The credential {credential.name!r} has no value for {missing[0]}")
        return _PLACEHOLDER.sub(lambda match: values[match[1]], part)

    return fill(credential.object("template"))
