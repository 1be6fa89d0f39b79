"""The form that a model's answer must have, and reading an answer in it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.json_input import json_or
from ..sdk.values import UNDEFINED, JsonObject, Value, is_array, is_object, stringify
from .conversation import Conversation
from .messages import Message
from .schemas import faults_of, trimmed

FIX_PROMPT = """An answer had to follow these instructions:

{instructions}

This was the answer:

{completion}

It was refused: {error}

Give the corrected answer, and nothing else."""

_FENCE = "```"


class MisfitError(NodeError):
    def __init__(self, cause: str) -> None:
        super().__init__("The model's answer does not have the required form", description=cause)


@dataclass(frozen=True)
class Fixer:
    context: Context
    """Of the node whose model is asked to mend an answer, once."""
    prompt: str = FIX_PROMPT


@dataclass(frozen=True)
class Format:
    instructions: str
    read: Callable[[str], Value]
    """Raises `MisfitError`."""
    schema: JsonObject | None = None
    fixer: Fixer | None = None
    read_earlier: Callable[[str], Value] | None = None
    """Takes the place of `read` for an answer that an earlier release has recorded."""

    def for_last_turn(self, conversation: Conversation) -> "Format":
        earlier = conversation.is_of_earlier_release and self.read_earlier
        return replace(self, read=earlier) if earlier else self

    def fits(self, text: str) -> bool:
        try:
            self.read(text)
        except NodeError:
            return False
        return True

    def will_do(self, text: str) -> bool:
        """Whether the answer is kept when the node is retried."""
        return self.fixer is not None or self.fits(text)

    async def value_of(self, text: str, index: int) -> Value:
        try:
            return self.read(text)
        except MisfitError as misfit:
            cause = str(misfit.description)
        if self.fixer is None:
            raise MisfitError(cause)
        prompt = filled(
            self.fixer.prompt, instructions=self.instructions, completion=text, error=cause
        )
        conversation = await Conversation.begin(self.fixer.context, index)
        fixed = await conversation.say([Message("user", prompt)], lambda said: self.fits(said.text))
        return self.read(fixed.text)

    async def ask(self, conversation: Conversation, index: int, messages: list[Message]) -> Value:
        said = await conversation.say(messages, lambda said: self.will_do(said.text))
        return await self.for_last_turn(conversation).value_of(said.text, index)


async def ask_for_json(
    context: Context, index: int, task: str, text: str, schema: JsonObject, *, mends: bool
) -> Value:
    """What the node's model makes of the text. If it `mends`, a misfit gets one more turn."""
    fixer = Fixer(context) if mends else None
    form = Format(instructions_for(schema), lambda said: fitted(json_in(said), schema), fixer=fixer)
    messages = [Message("system", f"{task}\n\n{form.instructions}"), Message("user", text)]
    return await form.ask(await Conversation.begin(context, index), index, messages)


def instructions_for(schema: JsonObject) -> str:
    return (
        "Answer with one JSON value and nothing else. "
        f"It must be valid by this JSON Schema:\n{stringify(schema)}"
    )


def fitted(value: Value, schema: JsonObject, *, may_lose_all: bool = False) -> Value:
    kept = trimmed(value, schema)
    if faults := faults_of(kept, schema):
        raise MisfitError(faults)
    if not may_lose_all and (lost := _lost_whole(value, kept)):
        names = ", ".join(dict.fromkeys(lost))
        raise MisfitError(f"It has none of the schema's fields, but only: {names}")
    return kept


def _lost_whole(value: Value, kept: Value) -> list[str]:
    """The fields of an object that has none of those that were asked for.

    Where all fields are optional, any answer at all would fit once it is trimmed to `{}`.
    """
    if is_array(value):
        pairs = zip(value, kept, strict=True)
    elif not is_object(value):
        return []
    elif not (pairs := [(each, kept[name]) for name, each in value.items() if name in kept]):
        return list(value)
    return [name for pair in pairs for name in _lost_whole(*pair)]


def json_in(text: str) -> Value:
    """Models put JSON in a code block, or after their thoughts."""
    answer = text.rpartition("</think>")[2]
    opened = answer.partition(_FENCE)[2].removeprefix("json")
    for candidate in (text, answer, opened.rpartition(_FENCE)[0], opened.partition(_FENCE)[0]):
        if (value := json_or(candidate)) is not UNDEFINED:
            return value
    raise MisfitError("It is not JSON")


def filled(template: str, **values: str) -> str:
    """Braces in the values, and around other words, stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)
