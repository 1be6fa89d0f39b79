"""Output parsers: they give an agent or a chain the format of its answer."""

import dataclasses
from abc import abstractmethod
from functools import partial

from ...engine.workflow import Node
from ..builtin.configured import Configured
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.parameters import Fields, Options, Parameters
from ..sdk.values import JsonObject, Value, is_object
from .attached import SubNode, any_attached, the_attached
from .formats import FIX_PROMPT, Fixer, Format, MisfitError, fitted, instructions_for, json_in
from .schemas import SchemaFields, object_schema

KIND = "ai_outputParser"


class OutputParser(SubNode):
    @abstractmethod
    async def format(self, context: Context, index: int) -> Format: ...


async def attached_format(context: Context, index: int) -> Format | None:
    parser = any_attached(context, KIND, OutputParser)
    return parser and await parser.behaviour.format(parser.context, index)


class _Structure(SchemaFields, frozen=True):
    auto_fix: bool = False
    customize_retry_prompt: bool = False
    prompt: str = FIX_PROMPT


class StructuredParser(OutputParser):
    """Requires JSON that fits a schema or an example, and gives it as `output`.

    With Auto-Fix Format, the parser's own model is asked once to mend an answer that does not.
    """

    title = "Structured Output Parser"
    versions = (1, 1.1, 1.2, 1.3)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        if node.version < 1.2:
            raw = raw | {"schemaType": "manual", "inputSchema": raw.get("jsonSchema")}
        self._structure = Parameters(_Structure, raw)

    async def format(self, context: Context, index: int) -> Format:
        given = await self._structure.for_item(context, index)
        schema = given.schema(all_required=self.node.version >= 1.3)
        wrapped = _wrapped(schema)
        prompt = given.prompt if given.customize_retry_prompt else FIX_PROMPT
        fixer = _fixer(context, prompt) if given.auto_fix else None
        read = partial(_read, schema)
        earlier = partial(read, may_lose_all=True)
        return Format(instructions_for(wrapped), read, wrapped, fixer, earlier)


def _wrapped(schema: JsonObject) -> JsonObject:
    """References start from the top, so what they lead to moves there."""
    shared = {name: schema[name] for name in ("$defs", "definitions") if name in schema}
    inner = {name: part for name, part in schema.items() if name not in (*shared, "$schema")}
    return object_schema({"output": inner}, ["output"]) | shared


def _read(schema: JsonObject, text: str, *, may_lose_all: bool = False) -> JsonObject:
    """Models often leave out the `output` around their answer, or write it twice."""
    value, fit = json_in(text), partial(fitted, schema=schema, may_lose_all=may_lose_all)
    if value == {} and not may_lose_all:
        raise MisfitError("It is an empty object")
    if not (is_object(value) and "output" in value):
        return {"output": fit(value)}
    inner = value["output"]
    try:
        return {"output": fit(inner)}
    except MisfitError:
        if "output" in schema.get("properties", ()):
            return {"output": fit(value)}
        if is_object(inner) and list(inner) == ["output"]:
            return {"output": fit(inner["output"])}
        raise


def _fixer(context: Context, prompt: str) -> Fixer:
    if "{error}" not in prompt:
        raise NodeError(f"The prompt of {context.node.name!r} must hold {{error}}")
    return Fixer(context, prompt)


class _Fixing(Options, frozen=True):
    prompt: str = FIX_PROMPT


class AutoFixingParser(OutputParser):
    """Asks its own model, once, to mend an answer that the parser attached to it refuses."""

    title = "Auto-fixing Output Parser"
    versions = (1,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._options = Parameters(_Fixing, node.parameters.get("options") or {})

    async def format(self, context: Context, index: int) -> Format:
        inner = the_attached(context, KIND, OutputParser)
        fixer = _fixer(context, (await self._options.for_item(context, index)).prompt)
        return dataclasses.replace(await inner.behaviour.format(inner.context, index), fixer=fixer)


class _ListOptions(Options, frozen=True):
    number_of_items: int = -1
    separator: str = "\\n"


class _List(Fields, frozen=True):
    options: _ListOptions = _ListOptions()


class ItemListParser(Configured[_List], OutputParser):
    """Splits the answer at a separator, into one item for each part."""

    title = "Item List Output Parser"
    versions = (1,)
    shape = _List

    async def format(self, context: Context, index: int) -> Format:
        options = (await self.parameters.for_item(context, index)).options
        separator = options.separator.replace("\\n", "\n") or "\n"
        count = options.number_of_items if options.number_of_items > 0 else None

        def read(text: str) -> Value:
            parts = [part.strip() for part in text.split(separator) if part.strip()]
            if count and len(parts) < count:
                raise MisfitError(f"It has {len(parts)} of {count} entries")
            return parts[:count]

        between = "a line break" if separator == "\n" else f'"{separator}"'
        entries = f"{count} entries" if count else "entries"
        return Format(f"Answer only with a list of {entries}, separated by {between}.", read)
