"""The parameters that Form Trigger and Wait have in common: a form that can stand by itself."""

from typing import Annotated, ClassVar, Literal

from .....engine.workflow import Node
from ....sdk.context import Context
from ....sdk.parameters import Fields, Inside, Options, Parameters
from ..replying import AWAITS
from .fields import Definition
from .page import RECORDED, SUBMIT, Ending, Mode, Page, web_address
from .sequence import has_next_page


class Response(Fields, frozen=True):
    respond_with: Literal["text", "redirect"] = "text"
    form_submitted_text: str = RECORDED
    redirect_url: str = ""


class FormOptions(Options, frozen=True):
    button_label: str = ""
    custom_css: str = ""
    form_submitted_text: str = RECORDED
    respond_with_options: Annotated[Response, Inside("values")] | None = None
    show_headers: bool = False
    use_workflow_timezone: bool | None = None

    # The guard and the routes read the first four.
    ignored: ClassVar[frozenset[str]] = frozenset(
        ("ignoreBots", "ipWhitelist", "path", "webhookSuffix")
    ) | {"appendAttribution", "includeUserInOutput"}

    def ending(self) -> Ending:
        if (chosen := self.respond_with_options) is None:
            return Ending(self.form_submitted_text)
        if chosen.respond_with == "redirect" and chosen.redirect_url.strip():
            return Ending(redirect=web_address(chosen.redirect_url))
        return Ending(chosen.form_submitted_text)

    def timezone(self, context: Context, version: float) -> str:
        is_local = version > 2 if self.use_workflow_timezone is None else self.use_workflow_timezone
        return context.run.timezone if is_local else "UTC"


class Given(Fields, frozen=True):
    form_title: str = ""
    form_description: str = ""
    response_mode: Mode = "onReceived"
    options: FormOptions = FormOptions()


class Standalone:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._definition = Definition(node)
        self.given = Parameters(Given, node.parameters)

    async def page(self, context: Context, given: Given | None = None) -> Page:
        given = given or await self.given.for_item(context)
        options = given.options
        goes_on = has_next_page(context.run.workflow, self._node.name)
        return Page(
            given.form_title,
            given.form_description,
            await self._definition.fields(context),
            "reply" if goes_on else AWAITS[given.response_mode],
            options.button_label or SUBMIT,
            options.custom_css,
            ending=options.ending(),
            timezone=options.timezone(context, self._node.version),
        )
