"""Form: a further page after a Form Trigger, or the last."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from .....engine.errors import Refusal
from .....engine.workflow import Node, NodeName, Workflow
from ....sdk.context import Context
from ....sdk.errors import NodeError
from ....sdk.items import Outputs
from ....sdk.node_type import NodeType
from ....sdk.parameters import Fields, Options, Parameters, fixed_choice
from ....sdk.values import is_object
from ...flow.deadlines import TimeLimit
from ...triggers.trigger import Route
from ..listening import Listener, Response, Taken, WebRequest
from ..webhook import nodes_after
from . import standalone
from .completion import Completion
from .fields import Definition
from .page import SUBMIT, Page
from .sequence import FORM, triggers_before
from .trigger import QUERY, prefill_from
from .waiting import AwaitedPage


class Look(Options, frozen=True):
    form_title: str = ""
    form_description: str = ""
    button_label: str = ""
    custom_css: str = ""

    ignored: ClassVar[frozenset[str]] = frozenset({"appendAttribution"})


class Given(Fields, frozen=True):
    options: Look = Look()


class NextPage(AwaitedPage):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._definition = Definition(node)
        self._given = Parameters(Given, node.parameters)

    async def page(self, context: Context) -> Page:
        trigger, look = _trigger_of(context), (await self._given.for_item(context)).options
        first = await _first_page(context, trigger)
        tasks = context.run.tasks(trigger.name)
        items = context.run.payloads.items(tasks[0].outputs[0]) if tasks else ()
        query = items[0].json.get(QUERY) if items and is_object(items[0].json) else None
        return Page(
            look.form_title or first.form_title,
            look.form_description,
            await self._definition.fields(context),
            "reply",
            look.button_label or first.options.button_label or SUBMIT,
            look.custom_css,
            prefill_from(query),
            timezone=first.options.timezone(context, trigger.version),
        )


class Form(NodeType, Listener):
    """Shows the next page of a form and waits for its answers, or shows the form's ending.

    A page gives its submission as its item. An ending, or a page whose time limit has passed,
    passes its items on.
    """

    title = "Form"
    versions = (1, 2.3, 2.4, 2.5)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        is_page = fixed_choice(node.parameters, "operation", "page", ["completion"]) == "page"
        self._shown = NextPage(node) if is_page else Completion(node)
        self._limit = TimeLimit(node)

    def callback_routes(self) -> Sequence[Route]:
        return self._shown.callback_routes() if isinstance(self._shown, NextPage) else ()

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        assert isinstance(self._shown, NextPage)
        return await self._shown.take(context, request, details)

    async def follow_up(self, context: Context, request: WebRequest, details: Any) -> Taken | None:
        is_page = isinstance(shown := self._shown, NextPage)
        return await shown.follow_up(context, request, details) if is_page else None

    async def take_over(self, context: Context) -> Page:
        if not isinstance(self._shown, NextPage):
            raise Refusal("it only waits for a browser to fetch the form's ending")
        return await self._shown.take_over(context)

    def nodes_read(self, workflow: Workflow) -> Iterable[NodeName]:
        """An ending may offer a file that any node before it has given."""
        return workflow.ancestors(self.node.name)

    async def run(self, context: Context) -> Outputs:
        if isinstance(self._shown, NextPage):
            due, page = await self._limit.due(context), await self._shown.details(context)
            return await self.await_callback(context, due, page)
        await self._end(context, self._shown)
        return [context.copy_of(context.fed[0])]

    async def _end(self, context: Context, completion: Completion) -> None:
        later = nodes_after(context.run.workflow, self.node.name)
        if any(node.type == FORM and not node.disabled for node in later):
            raise NodeError("Another Form node comes after this ending, and nobody would see it")
        first = await _first_page(context, _trigger_of(context))
        await context.host.step.reply(await completion.response(context, first.form_title))


def _trigger_of(context: Context) -> Node:
    triggers = triggers_before(context.run.workflow, context.node.name)
    if not triggers:
        raise NodeError("No Form Trigger comes before this node")
    return next((each for each in triggers if context.run.tasks(each.name)), triggers[0])


async def _first_page(context: Context, trigger: Node) -> standalone.Given:
    """Later pages take their title, their button and their time zone from it."""
    return await Parameters(standalone.Given, trigger.parameters).for_item(context)
