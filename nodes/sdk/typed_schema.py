"""A JSON Schema for an annotation, by which a process that lacks the code can refuse bad data.

It must never refuse what `as_type` takes. The schemas that msgspec and Pydantic make would, since
they describe the usual form only: a Decimal can also be read from a number, and a model's int from
text. So this one says only what is certain.
"""

from enum import Enum
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec
from msgspec import inspect as types

from .typed_classes import cached_by_annotation
from .values import JsonObject

_TEXTS = (types.DateTimeType, types.DateType, types.TimeType, types.TimeDeltaType, types.UUIDType)
_TYPES: dict[type, Any] = {
    types.NoneType: "null",
    types.BoolType: "boolean",
    types.DecimalType: ["string", "number"],
    types.NamedTupleType: "array",
} | dict.fromkeys((*_TEXTS, types.BytesType, types.ByteArrayType), "string")
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def schema_of(kind: Any) -> JsonObject:
    """It is `{}` where none can be made. The caller may change it."""
    schema = _of_annotation(kind)
    try:
        return msgspec.json.decode(msgspec.json.encode(schema))
    except TypeError:  # an enum's values may be anything
        return {}


@cached_by_annotation
def _of_annotation(kind: Any) -> JsonObject:
    try:
        return _of_type(types.type_info(kind), ())
    except Exception:  # `as_type` takes these apart too, where msgspec refuses them
        origin, parts = get_origin(kind), get_args(kind)
        if origin in (Union, UnionType):
            return {"anyOf": [_of_annotation(each) for each in parts]}
        if origin is list:
            return {"type": "array", "items": _of_annotation(parts[0])}
        return {}


def _of_type(kind: types.Type, outer: tuple[int, ...]) -> JsonObject:
    if id(kind) in outer:  # a class that contains itself
        return {}
    outer = (*outer, id(kind))
    match kind:
        case types.Metadata():
            return _of_type(kind.type, outer)
        case types.UnionType():
            return {"anyOf": [_of_type(each, outer) for each in kind.types]}
        case types.IntType() | types.FloatType():
            name = "integer" if isinstance(kind, types.IntType) else "number"
            return {"type": name} | _limits(kind, _BOUNDS)
        case types.StrType():
            lengths = {"min_length": "minLength", "max_length": "maxLength"}
            return {"type": "string"} | _limits(kind, lengths)
        case types.LiteralType():
            return {"enum": list(kind.values)}
        case types.EnumType():
            takes_more = vars(Enum)["_missing_"].__func__ is not _missing_hook(kind.cls)
            return {} if takes_more else {"enum": [each.value for each in kind.cls]}
        case types.CollectionType():
            return {"type": "array", "items": _of_type(kind.item_type, outer)}
        case types.TupleType():
            items = [_of_type(each, outer) for each in kind.item_types]
            length = {"type": "array", "minItems": len(items), "maxItems": len(items)}
            return length | ({"prefixItems": items} if items else {})
        case types.DictType():
            return {"type": "object", "additionalProperties": _of_type(kind.value_type, outer)}
        case types.StructType(array_like=True):
            return {"type": "array"}
        case types.StructType() | types.DataclassType() | types.TypedDictType():
            properties = {each.encode_name: _of_type(each.type, outer) for each in kind.fields}
            required = [each.encode_name for each in kind.fields if each.required]
            return {"type": "object", "properties": properties, "required": required}
        case types.CustomType():
            return _of_model(kind.cls)
        case _:
            return {"type": _TYPES[type(kind)]} if type(kind) in _TYPES else {}


def _missing_hook(kind: Any) -> object:
    return getattr(kind._missing_, "__func__", None)


def _limits(kind: types.Type, names: dict[str, str]) -> JsonObject:
    limits = {keyword: getattr(kind, name) for name, keyword in names.items()}
    return {keyword: limit for keyword, limit in limits.items() if limit is not None}


def _of_model(kind: Any) -> JsonObject:
    """From the core schema, which shows each validator that could take more than its field does."""
    if not getattr(kind, "__pydantic_complete__", False):
        return {}
    own = getattr(kind.model_validate_json, "__module__", "") != "pydantic.main"
    return {} if own else _of_core(kind.__pydantic_core_schema__)


def _of_core(core: JsonObject) -> JsonObject:
    match core["type"]:
        case "model" if not core.get("custom_init"):
            return _of_core(core["schema"])
        case "definitions" | "function-after":
            return _of_core(core["schema"])
        case "default" if core.get("on_error", "raise") == "raise":
            return _of_core(core["schema"])
        case "nullable":
            return {"anyOf": [_of_core(core["schema"]), {"type": "null"}]}
        case "model-fields":
            fields = core["fields"].items()
            plain = {
                name: each["schema"] for name, each in fields if "validation_alias" not in each
            }
            properties = {name: _of_core(each) for name, each in plain.items()}
            required = [name for name, each in plain.items() if each["type"] != "default"]
            return {"type": "object", "properties": properties, "required": required}
        case "list":
            return {"type": "array", "items": _of_core(core.get("items_schema", {"type": "any"}))}
        case "str" | "int" | "float" | "bool" | "decimal" | "date" | "datetime" | "uuid":
            return {"type": ["string", "number", "boolean"]}
        case _:
            return {}
