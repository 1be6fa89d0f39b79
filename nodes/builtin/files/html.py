from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import fixed_choice
from ...sdk.unfilled import UnfilledError
from ...sdk.values import to_text
from ..configured import ItemByItem
from ..flow.json_template import Spliced, split_text
from .html_extract import HtmlContent
from .html_table import HtmlTable


class HtmlTemplate(ItemByItem[Spliced]):
    """Each `{{ }}` is an expression of its own, and its value goes in as markup."""

    shape = Spliced

    def __init__(self, node: Node) -> None:
        if (template := node.parameters.get("html")) is None:
            raise UnfilledError("html")
        # A `{{` that is never closed is text.
        head, closing, self._tail = to_text(template).removeprefix("=").rpartition("}}")
        super().__init__(node, split_text(head + closing))

    async def handle(self, context: Context, index: int, item: Item, given: Spliced) -> list[Item]:
        return [Item({"html": given.whole(to_text) + self._tail}, index)]


OPERATIONS = {
    "convertToHtmlTable": HtmlTable,
    "extractHtmlContent": HtmlContent,
    "generateHtmlTemplate": HtmlTemplate,
}


class Html(NodeType):
    """Fills an HTML template, picks content out of a page, or writes all items as a table.

    In a template, the value of each `{{ }}` goes in as markup. In a table, names and values stay
    text. Content is picked by CSS selectors, from a field or from a file; from version 1.2
    its text is laid out in lines, with the addresses of links.
    """

    title = "HTML"
    versions = (1, 1.1, 1.2)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        name = fixed_choice(node.parameters, "operation", "generateHtmlTemplate", OPERATIONS)
        self._operation = OPERATIONS[name](node)

    async def run(self, context: Context) -> Outputs:
        return await self._operation.run(context)
