"""The fields of a form, from a node's parameters or from JSON."""

from typing import Literal

from msgspec import structs

from .....engine.workflow import Node
from ....sdk.context import Context
from ....sdk.conversion import describe, parse_literal
from ....sdk.errors import NodeError
from ....sdk.json_input import json_or
from ....sdk.parameters import Fields, Parameters, fields_from, fixed_choice
from ....sdk.values import UNDEFINED, JsonObject, Value, is_array, is_object
from ...flow.json_template import Spliced, split

NAMED_SINCE = 2.4
"""From this version on, a field's name in the item need not be its label."""

_KINDS = (
    "checkbox",
    "date",
    "dropdown",
    "email",
    "file",
    "hiddenField",
    "html",
    "number",
    "password",
    "radio",
    "text",
    "textarea",
)
"""Those that n8n's editor offers. A form that is defined in JSON may have no other."""


class Option(Fields, frozen=True):
    option: str = ""


class OptionList(Fields, frozen=True):
    values: list[Option] = []


class Field(Fields, frozen=True, omit_defaults=True):
    field_type: str = "text"
    """As in n8n, one that is not among `_KINDS`, such as `url`, is the type of an HTML input."""
    field_label: str = ""
    field_name: str = ""
    """Its key in the item, once `Definition` has settled that."""
    required_field: bool = False
    placeholder: str = ""
    default_value: str = ""
    field_value: str = ""
    field_options: OptionList = OptionList()
    multiselect: bool = False
    limit_selection: Literal["unlimited", "exact", "range"] = "unlimited"
    number_of_selections: int = 1
    min_selections: int = 0
    max_selections: int = 1
    multiple_files: bool = True
    accept_file_types: str = ""
    format_date: str = ""
    html: str = ""
    element_name: str = ""

    @property
    def options(self) -> list[str]:
        return [each.option for each in self.field_options.values]

    @property
    def bounds(self) -> tuple[int, int]:
        """The fewest and the most boxes to tick. Zero is no bound."""
        if self.field_type == "radio":
            return 0, 1
        match self.limit_selection:
            case "exact":
                return self.number_of_selections, self.number_of_selections
            case "range":
                return self.min_selections, self.max_selections
            case "unlimited":
                return 0, 0


class Listed(Fields, frozen=True):
    values: list[Field] = []


_KEYS = {each.encode_name for each in structs.fields(Field)}
_JSON_DEFAULTS = {"multipleFiles": False, "numberOfSelections": 0, "maxSelections": 0}


class Definition:
    def __init__(self, node: Node) -> None:
        raw, self._version = node.parameters, node.version
        self._is_json = fixed_choice(raw, "defineForm", "fields", ["json"]) == "json"
        if self._is_json:
            self._json = Parameters(Spliced, split(raw.get("jsonOutput", "")))
            return
        given = raw.get("formFields")
        if is_object(given) and is_array(values := given.get("values")):
            given = {"values": [_as_in_editor(each, node.version) for each in values]}
        self._listed = Parameters(Listed, given or {})

    async def fields(self, context: Context) -> list[Field]:
        if self._is_json:
            fields = _from_json((await self._json.for_item(context)).whole())
        else:
            fields = (await self._listed.for_item(context)).values
        return [self._settled(field) for field in fields]

    def _settled(self, field: Field) -> Field:
        name = field.field_label or field.field_name
        if self._version >= NAMED_SINCE:
            name = field.field_name or name
        if field.field_type == "html":
            name = field.element_name
        if self._is_json:  # n8n escapes these, and later nodes read the field by that name
            name = name.replace("<", "&lt;").replace(">", "&gt;")
        is_several = field.multiselect and field.field_type == "dropdown"
        kind = "checkbox" if is_several else field.field_type
        return structs.replace(field, field_name=name, field_type=kind)


def _as_in_editor(raw: Value, version: float) -> Value:
    """A file may keep what was entered for another type of field, which then does not count."""
    if not is_object(raw):
        return raw
    kind = raw.get("fieldType")
    is_unused = {
        "fieldLabel": kind == "hiddenField",
        "requiredField": kind in ("hiddenField", "html"),
        "defaultValue": kind in ("hiddenField", "password"),
        "limitSelection": kind != "checkbox",
        "multiselect": version >= 2.3,
    }
    field = {key: value for key, value in raw.items() if not is_unused.get(key)}
    if isinstance(html := field.get("html"), str) and "{{" in html:
        field["html"] = f"={html.removeprefix('=')}"  # here, braces need no `=` before them
    return field


def _from_json(given: Value) -> list[Field]:
    listed = json_or(given) if isinstance(given, str) else given
    if listed is UNDEFINED and isinstance(given, str):
        listed = parse_literal(given)
    if not is_array(listed):
        raise NodeError(
            "The form's fields are not a JSON array", description=f"They are {describe(given)}"
        )
    return [_json_field(each, number) for number, each in enumerate(listed, 1)]


def _json_field(given: Value, number: int) -> Field:
    if not is_object(given):
        raise NodeError(f"Field {number} of the form is {describe(given)}, and not an object")
    if unknown := sorted(given.keys() - _KEYS):
        raise NodeError(f"Field {number} of the form has the unknown key {unknown[0]!r}")
    if (kind := given.get("fieldType", "text")) not in _KINDS:
        raise NodeError(f"Field {number} of the form: fieldType {kind!r} is not supported")
    field: JsonObject = _JSON_DEFAULTS | given
    if is_array(options := field.get("fieldOptions")):
        field["fieldOptions"] = {"values": options}
    try:
        return fields_from(Field, field)
    except NodeError as error:
        raise NodeError(f"Field {number} of the form: {error.message}") from None
