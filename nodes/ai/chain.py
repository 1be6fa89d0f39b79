from functools import partial
from typing import Annotated, Literal

from ...engine.workflow import Node
from ..sdk.attachments import file_of
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.items import Item, Outputs
from ..sdk.parameters import Fields, Inside
from ..sdk.values import Value, is_array, is_object
from .conversation import CUT_SHORT, Conversation
from .formats import Format, MisfitError, json_in
from .messages import Attachment, Message
from .parsers import attached_format
from .prompts import Paced, prompt_of, require_prompt

_EARLY_FIELDS = {1: "input", 1.1: "chat_input", 1.2: "chat_input", 1.3: "chatInput"}


class _Earlier(Fields, frozen=True):
    type: Literal[
        "SystemMessagePromptTemplate", "AIMessagePromptTemplate", "HumanMessagePromptTemplate"
    ] = "SystemMessagePromptTemplate"
    message_type: Literal["text", "imageBinary", "imageUrl"] = "text"
    message: str = ""
    binary_image_data_key: str = "data"
    image_url: str = ""
    image_detail: Literal["auto", "low", "high"] = "auto"

    def for_item(self, item: Item) -> Message:
        if self.type == "SystemMessagePromptTemplate":
            return Message("system", self.message)
        if self.type == "AIMessagePromptTemplate":
            return Message("assistant", self.message)
        if self.message_type == "text":
            return Message("user", self.message)
        detail = "" if self.image_detail == "auto" else self.image_detail
        if self.message_type == "imageUrl":
            return Message("user", attachments=[Attachment(self.image_url, detail)])
        file = file_of(item, self.binary_image_data_key)
        if not file.mime_type.startswith("image/"):
            raise NodeError(f"The file {self.binary_image_data_key!r} is not an image")
        return Message("user", attachments=[Attachment(file, detail)])


class _Settings(Fields, frozen=True):
    text: str = ""
    has_output_parser: bool = False
    needs_fallback: bool = False
    messages: Annotated[list[_Earlier], Inside("messageValues")] = []


class LlmChain(Paced[_Settings]):
    """Asks a chat model once for each item, and gives its `text` or what a parser makes of it."""

    title = "Basic LLM Chain"
    versions = (1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9)
    shape = _Settings
    batching_path = "batching"
    batches_since = 1.7

    def __init__(self, node: Node) -> None:
        raw = node.parameters | {"text": prompt_of(node, "prompt", _EARLY_FIELDS)}
        if node.version in _EARLY_FIELDS:
            raw.setdefault("hasOutputParser", True)
        super().__init__(node, raw)

    async def run(self, context: Context) -> Outputs:
        return [await self.each_item(context, partial(self._ask, context))]

    async def _ask(self, context: Context, index: int, item: Item, given: _Settings) -> list[Item]:
        conversation = await Conversation.begin(
            context, index, has_fallback=given.needs_fallback, with_built_in_tools=True
        )
        text = require_prompt(context, given.text)
        form = await attached_format(context, index) if given.has_output_parser else None
        if form:
            text = f"{text}\n\n{form.instructions}"
        elif conversation.first_model.answers_in_json and self.node.version >= 1.6:
            form = Format("", json_in)
        else:
            may_be_json = conversation.first_model.may_answer_in_json and self.node.version >= 1.6
            form = Format("", _json_or_text if may_be_json else str)
            conversation.takes_cut_text = True

        messages = [each.for_item(item) for each in given.messages]
        images = messages.pop().attachments if messages and messages[-1].attachments else []
        answer = await form.ask(conversation, index, [*messages, Message("user", text, images)])
        if conversation.has_cut_text:
            return [Item(_fields(answer) | CUT_SHORT, index)]
        return [Item(_fields(each), index) for each in (answer if is_array(answer) else [answer])]


def _json_or_text(text: str) -> Value:
    try:
        return json_in(text)
    except MisfitError:
        return text


def _fields(value: Value) -> Value:
    if isinstance(value, str):
        return {"text": value.strip()}
    return value if is_object(value) else {"data" if is_array(value) else "response": value}
