"""JSON Schemas: of a tool's arguments, and of what a model must answer."""

from typing import Literal

from ..sdk.errors import NodeError
from ..sdk.json_input import json_from
from ..sdk.parameters import Fields
from ..sdk.values import JsonObject, Value, is_array, is_object, to_json

MAX_FAULTS = 5

USUAL_EXAMPLE = {"state": "", "cities": [""]}
"""The shape that a parser or an extractor has in n8n's editor until it is given another."""

_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")


def object_schema(properties: JsonObject, required: list[str]) -> JsonObject:
    schema: JsonObject = {"type": "object", "properties": properties}
    return schema | {"required": required} if required else schema


def within(schema: JsonObject, name: str) -> JsonObject:
    """The schema as that property of another. Its references to its own parts move with it."""

    def moved(part: Value) -> Value:
        if is_array(part):
            return [moved(each) for each in part]
        if not is_object(part):
            return part
        copy = {key: moved(each) for key, each in part.items()}
        if isinstance(target := part.get("$ref"), str) and target.partition("/")[0] == "#":
            copy["$ref"] = f"#/properties/{name}{target[1:]}"
        return copy

    return {key: each for key, each in moved(schema).items() if key not in ("$schema", "$id")}


def children_of(value: Value) -> dict[str, Value]:
    if is_array(value):
        return {str(index): each for index, each in enumerate(value)}
    return value if is_object(value) else {}


def pointed_at(value: Value, pointer: str) -> Value:
    """The part that a JSON Pointer or a schema's `$ref` leads to, or None."""
    for segment in pointer.split("/")[1:]:
        value = children_of(value).get(segment.replace("~1", "/").replace("~0", "~"))
    return value


def faults_of(value: Value, schema: JsonObject) -> str | None:
    """In words that a model can act on, or None if the value fits."""
    # Its patterns give up after a bounded number of steps, where Python's could stall every run.
    import jsonschema_rs

    try:
        validator = jsonschema_rs.Draft7Validator(schema, validate_formats=False, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0]
        raise NodeError(f"The JSON Schema cannot be used: {cause}") from None
    faults = [
        f"{'.'.join(map(str, fault.instance_path))}: {fault.message}".removeprefix(": ")
        for _, fault in zip(range(MAX_FAULTS), validator.iter_errors(value), strict=False)
    ]
    return "; ".join(faults) or None


def trimmed(value: Value, schema: Value) -> Value:
    """With the schema's fields in the schema's order, its defaults, and no other fields."""
    if not is_object(schema):
        return value
    if is_array(value):
        return [trimmed(each, schema.get("items")) for each in value]
    properties = schema.get("properties")
    if not (is_object(value) and is_object(properties) and properties):
        return value
    kept: JsonObject = {}
    for name, inner in properties.items():
        if name in value:
            kept[name] = trimmed(value[name], inner)
        elif is_object(inner) and "default" in inner:
            kept[name] = inner["default"]
    is_open = schema.get("additionalProperties", False) is not False
    return kept | {name: each for name, each in value.items() if is_open and name not in kept}


def schema_of(example: Value, all_required: bool) -> JsonObject:
    if is_object(example):
        properties = {name: schema_of(each, all_required) for name, each in example.items()}
        return object_schema(properties, list(example) if all_required else [])
    if is_array(example):
        items = [schema_of(each, all_required) for each in example]
        return {"type": "array", "items": _common(items)}
    kinds: dict[type, str] = {str: "string", bool: "boolean", int: "number", float: "number"}
    return {"type": kinds[type(example)]} if example is not None else {}


def _common(schemas: list[JsonObject]) -> JsonObject:
    """What the elements of an example's list agree on."""
    if not schemas or any(each.get("type") != schemas[0].get("type") for each in schemas):
        return {}
    if schemas[0].get("type") != "object":
        return schemas[0]
    properties = {name: inner for each in schemas for name, inner in each["properties"].items()}
    required = [n for n in properties if all(n in each.get("required", ()) for each in schemas)]
    return object_schema(properties, required)


class SchemaFields(Fields, frozen=True):
    """The parameters by which a node is given a schema, or an example to make one from."""

    schema_type: Literal["fromJson", "manual"] = "fromJson"
    json_schema_example: Value = None
    input_schema: Value = None

    def schema(self, all_required: bool, usual_example: Value = USUAL_EXAMPLE) -> JsonObject:
        """A file leaves out the example that its editor began with: that is `usual_example`."""
        is_manual = self.schema_type == "manual"
        given = self.input_schema if is_manual else self.json_schema_example
        if given is None:
            return schema_of(usual_example, all_required and not is_manual)
        if is_manual:
            schema = _tidied(object_from(given, "The JSON Schema"))
            faults_of(None, schema)  # one that cannot be used fails before a model is paid
            return schema
        return schema_of(_parsed(given, "The JSON example"), all_required)


def _tidied(schema: Value) -> JsonObject:
    """Without the slips that n8n overlooks: `"required": true`, or a type such as `date`."""
    if not is_object(schema):
        return {}
    tidy = dict(schema)
    if not is_array(tidy.get("required", [])):
        del tidy["required"]
    if isinstance(kind := tidy.get("type"), str) and kind not in _TYPES:
        del tidy["type"]
    if is_object(properties := tidy.get("properties")):
        tidy["properties"] = {name: _tidied(inner) for name, inner in properties.items()}
    if is_object(items := tidy.get("items")):
        tidy["items"] = _tidied(items)
    return tidy


def object_from(given: Value, subject: str) -> JsonObject:
    """A parameter that holds JSON text, or an expression's object."""
    parsed = _parsed(given, subject)
    if not is_object(parsed):
        raise NodeError(f"{subject} must be a JSON object")
    return parsed


def _parsed(given: Value, subject: str) -> Value:
    return json_from(given, subject) if isinstance(given, str) else to_json(given)
