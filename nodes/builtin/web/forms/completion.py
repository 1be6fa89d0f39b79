"""The last page of a form."""

from typing import Annotated, ClassVar, Literal

from .....engine.workflow import Node
from ....sdk.context import Context
from ....sdk.errors import NodeError
from ....sdk.items import File
from ....sdk.parameters import Fields, Options, Parameters, When
from ....sdk.threads import in_thread
from ..listening import Response
from .markup import prose
from .page import web_address
from .rendering import notice, redirect


class Look(Options, frozen=True):
    form_title: str = ""
    custom_css: str = ""

    ignored: ClassVar[frozenset[str]] = frozenset(
        ("appendAttribution", "buttonLabel", "formDescription")
    )


_SCREEN = When(respond_with=("text", "returnBinary"))


class Ending(Fields, frozen=True):
    respond_with: Literal["text", "redirect", "showText", "returnBinary"] = "text"
    completion_title: Annotated[str, _SCREEN] = ""
    completion_message: Annotated[str, _SCREEN] = ""
    input_data_field_name: Annotated[str, When(respond_with="returnBinary")] = "data"
    options: Annotated[Look, _SCREEN] = Look()
    redirect_url: Annotated[str, When(respond_with="redirect")] = ""
    response_text: Annotated[str, When(respond_with="showText")] = ""


class Completion:
    def __init__(self, node: Node) -> None:
        self._ending = Parameters(Ending, node.parameters)

    async def response(self, context: Context, form_title: str) -> Response:
        ending = await self._ending.for_item(context)
        if (kind := ending.respond_with) == "redirect":
            return redirect(web_address(ending.redirect_url))
        if kind == "showText":  # a whole page of the author's, as from Respond to Webhook
            return Response(ending.response_text)

        names = ending.input_data_field_name.split(",") if kind == "returnBinary" else []
        files = [_file(context, name.strip()) for name in names if name.strip()]
        return await in_thread(
            notice,
            ending.completion_title,
            prose(ending.completion_message),
            title=ending.options.form_title or form_title,
            css=ending.options.custom_css,
            downloads=files,
        )


def _file(context: Context, field: str) -> File:
    """From the node's own item, or else from the nearest node before it that gave one."""
    run, items = context.run, context.items
    names, seen = [context.node.name], {context.node.name}
    for name in names:
        if name != context.node.name:
            outputs = run.tasks(name)[-1].outputs if run.tasks(name) else ()
            items = [item for batch in outputs for item in run.payloads.items(batch)[:1]]
        if items and (file := (items[0].binary or {}).get(field)):
            return file
        names += [parent for parent in run.workflow.parents(name) if parent not in seen]
        seen.update(names)
    raise NodeError(f"No node before this one has given a file in the field {field!r}")
