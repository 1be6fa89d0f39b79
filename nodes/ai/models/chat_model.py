"""What every chat model provides."""

import base64
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from ...sdk.context import Context
from ...sdk.host import Payloads
from ...sdk.items import File
from ...sdk.values import JsonObject, Value, is_object
from ..drafts import Draft
from ..messages import Completion, Prompt
from ..sdk_calls import Api, VendorNode

TIMEOUT_MS = 600_000
"""The SDKs' own."""


@dataclass(frozen=True)
class Model:
    """A chat model as it is set up for one item."""

    name: str
    options: JsonObject
    api: Api
    complete: Callable[[Any, Prompt, Payloads, Draft | None], Awaitable[Completion]]
    """It is given the SDK's client, and the whole conversation as one prompt. With a draft, it
    asks for a stream."""
    answers_in_json: bool = False


class ChatModel(VendorNode):
    @abstractmethod
    async def model(self, context: Context, index: int) -> Model: ...


def chosen(parameter: Value) -> Value:
    """Later versions keep the model's name in a resource locator."""
    return parameter.get("value") if is_object(parameter) else parameter


def given(**options: Value) -> JsonObject:
    """An option that the workflow leaves out is left to the vendor."""
    return {name: value for name, value in options.items() if value is not None}


def positive(number: int | None) -> int | None:
    """n8n's editor writes -1 for no limit."""
    return number if number and number > 0 else None


def in_base64(file: File, payloads: Payloads) -> str:
    return base64.b64encode(payloads.read(file.payload)).decode()
