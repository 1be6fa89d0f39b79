from typing import Literal, NoReturn

from ....engine.workflow import Node, Ports
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.json_input import json_from
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Parameters
from ...sdk.values import Value, is_object, stringify, to_json


class Kind(Fields, frozen=True):
    error_type: Literal["errorMessage", "errorObject"] = "errorMessage"


class WithMessage(Fields, frozen=True):
    error_message: str = ""


class WithObject(Fields, frozen=True):
    error_object: Value = ""


class StopAndError(NodeType):
    """Fails with a message, or with a JSON object that describes the error.

    An object's `message`, `description` or `error` becomes the message, and all of it is kept
    with the error. The run ends there, unless the node is set to go on after errors.
    """

    title = "Stop and Error"
    versions = (1,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._kind = Parameters(Kind, node.parameters)
        self._message = Parameters(WithMessage, node.parameters)
        self._object = Parameters(WithObject, node.parameters)

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(outputs=0)

    async def run(self, context: Context) -> NoReturn:
        if (await self._kind.for_item(context)).error_type == "errorMessage":
            raise NodeError((await self._message.for_item(context)).error_message or "Stopped")
        raise _error_from((await self._object.for_item(context)).error_object)


def _error_from(given: Value) -> NodeError:
    described = json_from(given, "The error object") if isinstance(given, str) else to_json(given)
    fields = described if is_object(described) else {}
    texts = {key: text for key, text in fields.items() if isinstance(text, str) and text}
    message = texts.get("message") or texts.get("description") or texts.get("error")
    return NodeError(
        message or stringify(described), description=texts.get("description"), details=fields
    )
