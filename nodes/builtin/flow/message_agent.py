"""Message an Agent."""

from collections.abc import Iterable
from typing import Annotated, Literal

from ....engine.workflow import Node
from ...ai.memory import chat_session
from ...ai.schemas import SchemaFields, faults_of
from ...sdk.context import Context
from ...sdk.each_item import NO_PARAMETERS, each_item
from ...sdk.errors import NodeError, UnsupportedError
from ...sdk.items import Item, Outputs
from ...sdk.json_input import json_or
from ...sdk.node_type import Need, NodeType
from ...sdk.parameters import Fields, Inside, Parameters
from ...sdk.paths import get_field
from ...sdk.step_host import Callee
from ...sdk.values import JsonObject, Value, is_nullish, stringify
from .callees import needs_of

_USUAL_EXAMPLE = {"result": ""}


class _Session(Fields, frozen=True):
    session_id_type: Literal["fromInput", "customKey"] = "fromInput"
    session_key: str = ""


class _Advanced(Fields, frozen=True):
    invoke_mode: Literal["allItems", "perItem"] = "allItems"
    session_id: str = ""
    session: Annotated[_Session, Inside("session")] = _Session()


class _Message(SchemaFields, frozen=True):
    agent_id: Annotated[str, Inside("value")] = ""
    message: str = ""
    use_structured_output: bool = False
    advanced: _Advanced = _Advanced()


class MessageAnAgent(NodeType):
    """Gives a message to the deployed workflow that has the agent's id, and outputs its answer.

    An agent that is saved in n8n is in no workflow file, so a workflow stands for it. That is
    given `chatInput` and `sessionId`, and `outputSchema` if one is required. It answers in the
    field `output`, as an AI Agent does.
    """

    title = "Message an Agent"
    versions = (1, 2, 3, 3.1)
    required_fields = ("agentId",)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        if raw.get("agentSource") == "inline":
            raise UnsupportedError("an inline agent is not supported. Use an AI Agent node")
        if get_field(raw, "advanced.allowOtherNodesData") is True:
            raise UnsupportedError("the option allowOtherNodesData is not supported")
        kind = {"schemaType": "manual"} if node.version < 3 else {}
        self._message = Parameters(_Message, raw | kind | {"inputSchema": raw.get("outputSchema")})

    def needs(self) -> Iterable[Need]:
        yield from needs_of("database", get_field(self.node.parameters, "agentId.value"))
        yield from super().needs()

    async def run(self, context: Context) -> Outputs:
        is_per_item = get_field(self.node.parameters, "advanced.invokeMode") == "perItem"

        async def answer(index: int, item: Item, _: Fields) -> list[Item]:
            if index and not is_per_item:
                return []
            return [Item(await self._answer(context, index, item), index)]

        return [await each_item(context, NO_PARAMETERS, answer)]

    async def _answer(self, context: Context, index: int, item: Item) -> JsonObject:
        message = await self._message.for_item(context, index)
        if not (message.agent_id and message.message.strip()):
            raise NodeError("The node needs an agent and a message")
        agent = message.agent_id
        session = self._session(context, item, message.advanced) or f"{context.run.id}-{index}"
        schema = message.schema(True, _USUAL_EXAMPLE) if message.use_structured_output else None
        asked: JsonObject = {"chatInput": message.message, "sessionId": session}
        given = Item(asked | {"outputSchema": schema} if schema else asked)

        outputs = await context.host.step.call_workflow(index, Callee(agent), [given])
        answers = (get_field(each.json, "output") for each in (outputs or [[]])[0])
        if is_nullish(output := next(answers, None)):
            raise NodeError(f"The workflow {agent} gave no item with a field output")
        text = output if isinstance(output, str) else stringify(output)
        return {
            "text" if self.node.version >= 2 else "response": text,
            "structuredOutput": schema and _fitting(text, schema),
            "session": {"agentId": agent, "sessionId": session},
        }

    def _session(self, context: Context, item: Item, advanced: _Advanced) -> str:
        if self.node.version < 3.1:
            return advanced.session_id.strip()
        if (chosen := advanced.session).session_id_type == "customKey":
            return chosen.session_key.strip()
        own = get_field(item.json, "sessionId")
        return own if isinstance(own, str) and own else chat_session(context)


def _fitting(text: str, schema: JsonObject) -> Value:
    value = json_or(text, text)
    if faults := faults_of(value, schema):
        raise NodeError("The agent's answer does not fit the schema", description=faults)
    return value
