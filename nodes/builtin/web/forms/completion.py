"""The last page of a form."""

from typing import ClassVar, Literal

from .....engine.workflow import Node
from ....sdk.context import Context
from ....sdk.errors import NodeError
from ....sdk.items import File
from ....sdk.parameters import Fields, Options, Parameters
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


class Kind(Fields, frozen=True):
    respond_with: Literal["text", "redirect", "showText", "returnBinary"] = "text"


class Screen(Fields, frozen=True):
    completion_title: str = ""
    completion_message: str = ""
    input_data_field_name: str = "data"
    options: Look = Look()


class Target(Fields, frozen=True):
    redirect_url: str = ""


class Text(Fields, frozen=True):
    response_text: str = ""


class Completion:
    def __init__(self, node: Node) -> None:
        self._kind = Parameters(Kind, node.parameters)
        self._screen = Parameters(Screen, node.parameters)
        self._target = Parameters(Target, node.parameters)
        self._text = Parameters(Text, node.parameters)

    async def response(self, context: Context, form_title: str) -> Response:
        kind = (await self._kind.for_item(context)).respond_with
        if kind == "redirect":
            return redirect(web_address((await self._target.for_item(context)).redirect_url))
        if kind == "showText":  # a whole page of the author's, as from Respond to Webhook
            return Response((await self._text.for_item(context)).response_text)

        screen = await self._screen.for_item(context)
        names = screen.input_data_field_name.split(",") if kind == "returnBinary" else []
        files = [_file(context, name.strip()) for name in names if name.strip()]
        return await in_thread(
            notice,
            screen.completion_title,
            prose(screen.completion_message),
            title=screen.options.form_title or form_title,
            css=screen.options.custom_css,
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
