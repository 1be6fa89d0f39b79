"""An agent's work on one item: it asks the model, and runs the tools that it calls, by turns.

Entered again, it takes the same path: the log has each reply and each tool's result.
"""

from functools import partial
from typing import ClassVar

import msgspec
from msgspec import structs

from ..builtin.web.listening import Response
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.items import Item
from ..sdk.parameters import Fields, Options, Verbatim
from ..sdk.values import JsonObject, is_object, stringify
from .attached import any_attached
from .chat.history import shown_of
from .chat.messages import CUT_SHORT_NOTE
from .conversation import CUT_SHORT, Conversation, ran_out
from .formats import Format
from .memory import Memory
from .messages import Attachment, Message, ToolCall, ToolDefinition
from .models.chat_model import asked_at
from .parsers import attached_format
from .prompts import require_prompt
from .streaming import has_listener
from .tools.toolbox import Toolbox, ToolResult

FINAL_TOOL = "format_final_json_response"
"""Workflows written for n8n name it in their prompts."""

EARLY_SYSTEM_MESSAGE = "You are a helpful assistant"

OUT_OF_TURNS = "Agent stopped due to max iterations."
"""The output before version 3, which workflows test for."""


class AgentOptions(Options, frozen=True):
    ignored: ClassVar[frozenset[str]] = frozenset(
        {"autoSaveHighlightedData", "maxTokensFromMemory", "tracingMetadata"}
    )

    system_message: str = ""
    max_iterations: int = 10
    return_intermediate_steps: bool = False
    passthrough_binary_images: bool = True
    passthrough_binary_pdfs: bool = False
    force_tool_call_on_first_iteration: bool = False
    enable_streaming: bool = True
    batching: Verbatim = None


class AgentSettings(Fields, frozen=True):
    text: str = ""
    has_output_parser: bool = False
    needs_fallback: bool = False
    options: AgentOptions = AgentOptions()


class AgentLoop:
    def __init__(self, context: Context, index: int, settings: AgentSettings) -> None:
        self._context = context
        self._index = index
        self._settings = settings
        self._options = settings.options
        self._is_v3 = context.node.version >= 3
        self._format: Format | None = None
        self._steps: list[JsonObject] = []

    async def answer(self, item: Item) -> JsonObject:
        context, index, settings = self._context, self._index, self._settings
        question = Message("user", require_prompt(context, settings.text), self._attachments(item))
        if settings.has_output_parser:
            self._format = await attached_format(context, index)
        memory = any_attached(context, "ai_memory", Memory)
        session = memory and await memory.behaviour.session(memory.context, index)
        toolbox = await Toolbox.of(context, index)
        tools = [*toolbox.definitions, *self._final_tool()]
        conversation = await Conversation.begin(
            context,
            index,
            tools,
            has_fallback=settings.needs_fallback,
            with_built_in_tools=self._is_v3,
        )
        conversation.takes_cut_text = self._format is None

        recalled = await session.recall() if session else ()
        earlier = (structs.replace(each, shown=None) for each in recalled)
        opening = [*self._instructions(), *earlier, question]
        text = await self._converse(conversation, toolbox, opening)
        answer: JsonObject = {"output": text} | (CUT_SHORT if conversation.has_cut_text else {})
        if text is None:
            answer, text = {"output": OUT_OF_TURNS}, OUT_OF_TURNS
        elif self._format:
            value = await self._format.for_last_turn(conversation).value_of(text, index)
            answer, text = value if is_object(value) else {"output": value}, stringify(value)

        if session:
            asked, *rest = self._exchange(conversation, text)
            asked = structs.replace(asked, shown=shown_of(context, index, answer))
            await session.remember([asked, *rest])
        if self._options.return_intermediate_steps:
            answer["intermediateSteps"] = self._steps
        return answer

    async def _converse(
        self, conversation: Conversation, toolbox: Toolbox, added: list[Message]
    ) -> str | None:
        """The last answer, or None if the model was still calling tools at the limit."""
        limit = self._options.max_iterations
        must_call = self._options.force_tool_call_on_first_iteration and bool(toolbox.definitions)
        for turn in range(limit):
            said = await self._say(conversation, added, must_call_tool=must_call and turn == 0)
            if (text := self._final_text(said)) is not None:
                return text
            if conversation.was_cut_short:
                raise ran_out(said)
            results = await toolbox.call(said.calls)
            added = [self._observed(*each) for each in zip(said.calls, results, strict=True)]
        if self._is_v3:
            raise NodeError(f"The agent had no answer after Max Iterations, which is {limit}")
        return None

    async def _say(
        self, conversation: Conversation, added: list[Message], *, must_call_tool: bool
    ) -> Message:
        """One turn. For a listener, its text goes out as the model writes it, and is then recorded
        as a reply."""
        say = partial(conversation.say, added, self._will_do, must_call_tool=must_call_tool)
        # A structured answer is for later nodes, and may yet be refused or mended.
        if not self._options.enable_streaming or self._format or not has_listener(self._context):
            return await say()
        host = self._context.host
        # A secret can be recognized only once it is whole, and by then a draft has given it away.
        may_quote_secret = host.secrets.found_in(
            msgspec.json.encode([conversation.tools, conversation.sent, added])
        )
        with host.step.draft(self._index) as draft:
            said = await say(draft=None if may_quote_secret else draft)
            if text := said.text + (CUT_SHORT_NOTE if conversation.has_cut_text else ""):
                await host.step.reply(Response(text), item=self._index, is_partial=True)
        return said

    def _final_text(self, said: Message) -> str | None:
        for call in said.calls:
            if self._format and call.name == FINAL_TOOL:
                is_unparsed = isinstance(call.arguments, str)
                return call.arguments if is_unparsed else stringify(call.arguments)
        return None if said.calls else said.text

    def _will_do(self, said: Message) -> bool:
        text = self._final_text(said)
        return text is None or self._format is None or self._format.will_do(text)

    def _observed(self, call: ToolCall, result: ToolResult) -> Message:
        text = result.text
        if self._is_v3:
            text = stringify(result.values if result.error is None else [{"error": result.error}])
        action: JsonObject = {"tool": call.name, "toolInput": call.arguments, "toolCallId": call.id}
        self._steps.append({"action": action, "observation": text})
        return Message("tool", text, answers=call.id, is_error=result.error is not None)

    def _instructions(self) -> list[Message]:
        usual = EARLY_SYSTEM_MESSAGE if self._context.node.version < 1.9 else ""
        parts = [self._options.system_message or usual]
        if self._final_tool():
            parts.append(f"When you have your final answer, give it by calling {FINAL_TOOL}.")
        elif self._format:
            parts.append(self._format.instructions)
        text = "\n\n".join(filter(None, parts))
        return [Message("system", text)] if text else []

    def _final_tool(self) -> list[ToolDefinition]:
        if not (self._format and self._format.schema):
            return []
        description = "Gives the final answer to the user. Call it once, last, and by itself."
        return [ToolDefinition(FINAL_TOOL, description, self._format.schema)]

    def _attachments(self, item: Item) -> list[Attachment]:
        wanted = [
            *(["image/"] if self._options.passthrough_binary_images else []),
            *(["application/pdf"] if self._options.passthrough_binary_pdfs else []),
        ]
        files = (item.binary or {}).values()
        return [Attachment(file) for file in files if file.mime_type.startswith(tuple(wanted))]

    def _exchange(self, conversation: Conversation, answer: str) -> list[Message]:
        """From the question on. Since version 3, the calls of tools are remembered too."""
        question, *work = conversation.sent[asked_at(conversation.sent) :]
        if not (self._is_v3 and work):
            return [question, Message("assistant", answer)]
        # Where tools were called, a vendor may want the reasoning of the answer back too.
        last = conversation.last_reply
        is_the_answer = last.text == answer and not last.calls
        return [question, *work, last if is_the_answer else Message("assistant", answer)]
