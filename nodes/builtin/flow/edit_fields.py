from functools import partial
from typing import Annotated, Literal

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.conversion import AS_THEY_ARE, convert, json_text, plain
from ...sdk.each_item import each_item
from ...sdk.errors import NodeError
from ...sdk.items import File, Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Options, Parameters, When, fixed_choice
from ...sdk.paths import field_names, get_field, remove_field, set_field
from ...sdk.values import (
    UNDEFINED,
    JsonObject,
    Value,
    is_array,
    is_nullish,
    is_object,
    to_json,
    to_text,
)
from ..files import contents
from .json_template import Spliced, read_object, split

DEFAULT_JSON = '{"my_field_1": "value", "my_field_2": 1}'
DEFAULT_VALUES = {"booleanValue": "true", "objectValue": "={}"}
_OF_OTHER_FIELDS = ("include", "includeFields", "excludeFields")


class Assignment(Fields, frozen=True):
    name: Value = UNDEFINED
    type: str = ""
    value: Value = UNDEFINED
    spliced: Spliced | None = None
    """Stands for `value` in the object fields of versions before 3.3."""


class EditOptions(Options, frozen=True):
    dot_notation: bool = True
    ignore_conversion_errors: bool = False
    include_binary: bool = False
    strip_binary: bool = False


class Settings(Fields, frozen=True):
    """The parameters of all versions in one shape: see `_in_one_shape`."""

    assignments: list[Assignment] = []
    json_output: Spliced | None = None
    include_other_fields: bool = False
    include: Literal["all", "none", "selected", "except"] = "all"
    include_fields: Annotated[Value, When(include="selected")] = ""
    exclude_fields: Annotated[Value, When(include="except")] = ""
    options: EditOptions = EditOptions()


def _in_one_shape(node: Node) -> JsonObject:
    """Leaves out what the mode hides, whose expressions must not be evaluated."""
    raw = node.parameters
    shaped = {"options": raw.get("options")}
    if fixed_choice(raw, "mode", "manual", ["raw"]) == "raw":
        shaped["jsonOutput"] = split(raw.get("jsonOutput", DEFAULT_JSON))
    elif node.version >= 3.3:
        shaped["assignments"] = get_field(raw, "assignments.assignments") or []
    else:
        fields = get_field(raw, "fields.values")
        shaped["assignments"] = [*map(_as_assignment, fields)] if is_array(fields) else []
    if others := node.version < 3.3 or raw.get("includeOtherFields"):
        shaped["includeOtherFields"] = others
        shaped |= {name: raw[name] for name in _OF_OTHER_FIELDS if name in raw}
    return shaped


def _as_assignment(field: Value) -> Value:
    if not is_object(field):
        return field
    kind = to_text(field.get("type", "stringValue"))
    value = DEFAULT_VALUES.get(kind, "") if field.get(kind) is None else field[kind]
    assignment = {"name": field.get("name", ""), "type": kind.removesuffix("Value")}
    if kind == "objectValue" and to_text(value).startswith("="):
        return assignment | {"spliced": split(value)}
    return assignment | {"value": value}


class EditFields(NodeType):
    """Sets fields one by one or from JSON, and keeps all, some or none of the others.

    A value is converted to its field's type. One that cannot be is an error, unless conversion
    errors are ignored. Names such as `a.b[0]` make nested fields, unless dot notation is off.
    From version 3.4 on, files are kept along with the other fields; before, only if asked for.
    """

    title = "Edit Fields (Set)"
    versions = (3, 3.1, 3.2, 3.3, 3.4, 3.5)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._settings = Parameters(Settings, _in_one_shape(node))

    async def run(self, context: Context) -> Outputs:
        return [await each_item(context, self._settings, partial(self._edit, context))]

    async def _edit(
        self, context: Context, index: int, item: Item, settings: Settings
    ) -> list[Item]:
        options = settings.options
        fields = await _json_output(context, settings.json_output) if settings.json_output else {}
        files: dict[str, File] = {}
        for assignment in settings.assignments:
            name = to_text(assignment.name)
            if (assignment.type, type(assignment.value)) in AS_THEY_ARE:
                fields[name] = assignment.value
            elif assignment.type == "binary":
                files[name] = await contents.chosen(context, item, assignment.value)
            elif assignment.spliced:
                text = assignment.spliced.whole()
                fields[name] = await read_object(context, text, f"The field {name!r}")
            else:
                fields[name] = self._value(name, assignment, options.ignore_conversion_errors)

        include = settings.include if settings.include_other_fields else "none"
        data = {} if include == "none" else _other_fields(item.json, settings)
        for name, value in fields.items():
            set_field(data, name, to_json(value), options.dot_notation)

        if self.node.version >= 3.4:
            keeps_files = include != "none" and not options.strip_binary
        else:
            keeps_files = options.include_binary
        if keeps_files and item.binary:
            files = item.binary | files
        return [Item(data, index, files or None)]

    def _value(self, name: str, assignment: Assignment, ignore_errors: bool) -> Value:
        subject, value = f"The field {name!r}", assignment.value
        try:
            if assignment.type == "string" and is_nullish(value) and self.node.version < 3.2:
                if self.node.version > 3:
                    raise NodeError(f"{subject} must be text, but is {to_text(value)}")
                return json_text(value)
            return convert(value, assignment.type, subject)
        except NodeError:
            if ignore_errors:
                return plain(value)
            raise


async def _json_output(context: Context, spliced: Spliced) -> JsonObject:
    fields = await read_object(context, spliced.whole(), "The JSON")
    if fields is None:
        raise NodeError("The JSON is not an object", description="It is null")
    return fields


def _other_fields(data: JsonObject, settings: Settings) -> JsonObject:
    dotted = settings.options.dot_notation
    if settings.include == "selected":
        selected: JsonObject = {}
        for name in field_names(settings.include_fields):
            value = get_field(data, name if dotted else _unquoted(data, name), dotted)
            set_field(selected, name.rpartition(".")[2] if dotted else name, value, dotted)
        return to_json(selected)
    if settings.include == "except":
        for name in field_names(settings.exclude_fields):
            remove_field(data, name if dotted else _unquoted(data, name), dotted)
    return data


def _unquoted(data: JsonObject, name: str) -> str:
    """The editor writes a name that holds a dot or a space as `["a.b"]`, dot notation or not."""
    quoted = name[:2] + name[-2:] in ('[""]', "['']")
    return name[2:-2] if quoted and name not in data else name
