from typing import Annotated, Literal, NoReturn

from ....engine.workflow import Node, Ports
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.json_input import json_from
from ...sdk.parameters import Fields, When
from ...sdk.values import Value, is_object, stringify, to_json
from ..configured import Configured


class Settings(Fields, frozen=True):
    error_type: Literal["errorMessage", "errorObject"] = "errorMessage"
    error_message: Annotated[str, When(error_type="errorMessage")] = ""
    error_object: Annotated[Value, When(error_type="errorObject")] = ""


class StopAndError(Configured[Settings]):
    """Fails with a message, or with a JSON object that describes the error.

    An object's `message`, `description` or `error` becomes the message, and all of it is kept
    with the error. The run ends there, unless the node is set to go on after errors.
    """

    title = "Stop and Error"
    versions = (1,)
    shape = Settings

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(outputs=0)

    async def run(self, context: Context) -> NoReturn:
        settings = await self.parameters.for_item(context)
        if settings.error_type == "errorMessage":
            raise NodeError(settings.error_message or "Stopped")
        raise _error_from(settings.error_object)


def _error_from(given: Value) -> NodeError:
    described = json_from(given, "The error object") if isinstance(given, str) else to_json(given)
    fields = described if is_object(described) else {}
    texts = {key: text for key, text in fields.items() if isinstance(text, str) and text}
    message = texts.get("message") or texts.get("description") or texts.get("error")
    return NodeError(
        message or stringify(described), description=texts.get("description"), details=fields
    )
