"""Form: a further page after a Form Trigger, or the last."""

from collections.abc import Iterable
from typing import ClassVar

from .....engine.errors import Refusal
from .....engine.workflow import Node, NodeName, Workflow
from ....sdk.context import Context
from ....sdk.errors import NodeError
from ....sdk.items import Outputs
from ....sdk.node_type import NodeType
from ....sdk.parameters import Fields, Options, Parameters, fixed_choice
from ....sdk.values import is_object
from ...flow.deadlines import TimeLimit
from ..listening import HasListener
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


class Form(NodeType, HasListener):
    """Shows the next page of a form and waits for its answers, or shows the form's ending.

    A page gives its submission as its item. An ending, or a page whose time limit has passed,
    passes its items on.
    """

    title = "Form"
    versions = (1, 2.3, 2.4, 2.5)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if fixed_choice(node.parameters, "operation", "page", ["completion"]) == "page":
            self._definition = Definition(node)
            self._given = Parameters(Given, node.parameters)
            self._shown = self.listener = AwaitedPage(node, self._page)
        else:
            self._shown = Completion(node)
        self._limit = TimeLimit(node)

    async def take_over(self, context: Context) -> Page:
        if isinstance(self._shown, Completion):
            raise Refusal("it only waits for a browser to fetch the form's ending")
        return await self._shown.details(context)

    def nodes_read(self, workflow: Workflow) -> Iterable[NodeName]:
        """An ending may offer a file that any node before it has given."""
        return workflow.ancestors(self.node.name)

    async def run(self, context: Context) -> Outputs:
        if isinstance(self._shown, AwaitedPage):
            return await self._shown.wait(context, await self._limit.due(context))
        await self._end(context, self._shown)
        return [context.copy_of(context.fed[0])]

    async def _page(self, context: Context) -> Page:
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
