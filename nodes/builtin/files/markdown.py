from pathlib import Path
from typing import Annotated

from msgspec import field, to_builtins

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.conversion import describe
from ...sdk.each_item import NO_PARAMETERS, each_item
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Inside, Options, Parameters, fixed_choice
from ...sdk.paths import set_field
from ...sdk.values import UNDEFINED, Value, is_truthy
from .batches import Batches

SCRIPT = Path(__file__).with_suffix(".js")


class Replacement(Fields, frozen=True):
    pattern: str = ""
    replacement: str = ""


class ToMarkdownOptions(Options, frozen=True):
    """Named as node-html-markdown names them. An empty one leaves its default."""

    block_elements: str = ""
    bullet_marker: str = ""
    code_block_style: str = ""
    code_fence: str = ""
    em_delimiter: str = ""
    global_escape: Annotated[Replacement | None, Inside("value")] = None
    ignore: str = ""
    keep_data_images: bool = False
    line_start_escape: Annotated[Replacement | None, Inside("value")] = None
    max_consecutive_newlines: int = 0
    strong_delimiter: str = ""
    text_replace: Annotated[list[Replacement], Inside("values")] = []
    use_link_reference_definitions: bool = False


class ToHtmlOptions(Options, frozen=True):
    """Named as Showdown names them."""

    backslash_escapes_tags: bool = field(default=False, name="backslashEscapesHTMLTags")
    complete_document: bool = field(default=False, name="completeHTMLDocument")
    customized_header_id: bool = False
    disable_forced4_spaces_indented_sublists: bool = False
    emoji: bool = False
    encode_emails: bool = True
    exclude_punctuation: bool = field(default=False, name="excludeTrailingPunctuationFromURLs")
    gh_code_blocks: bool = True
    gh_compatible_header_id: bool = False
    gh_mentions: bool = False
    gh_mentions_link: str = "https://github.com/{u}"
    header_level_start: int = 1
    literal_mid_word_asterisks: bool = False
    literal_mid_word_underscores: bool = False
    no_header_id: bool = False
    open_links_in_new_window: bool = False
    parse_img_dimensions: bool = False
    prefix_header_id: str | None = None
    raw_header_id: bool = False
    raw_prefix_header_id: bool = False
    require_space_before_heading_text: bool = False
    simple_line_breaks: bool = False
    simplified_auto_link: bool = False
    smart_indentation_fix: bool = False
    split_adjacent_blockquotes: bool = False
    strikethrough: bool = False
    tables: bool = False
    tables_header_id: bool = False
    tasklists: bool = False


class ToMarkdown(Fields, frozen=True):
    text: Value = field(default="", name="html")
    destination_key: str = "data"
    options: ToMarkdownOptions = ToMarkdownOptions()


class ToHtml(Fields, frozen=True):
    text: Value = field(default="", name="markdown")
    destination_key: str = "data"
    options: ToHtmlOptions = ToHtmlOptions()


class Markdown(NodeType):
    """Turns Markdown into HTML, or HTML into Markdown, and adds the result to the item.

    Tables, task lists and strikethrough are options. HTML inside Markdown passes through, so the
    result is no safer to show than its source. The item's files are dropped.
    """

    title = "Markdown"
    versions = (1,)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        mode = fixed_choice(node.parameters, "mode", "htmlToMarkdown", ["markdownToHtml"])
        to_html = mode == "markdownToHtml"
        self.required_fields = ("markdown" if to_html else "html",)
        self._function = "toHtml" if to_html else "toMarkdown"
        shape = ToHtml if to_html else ToMarkdown
        self._given = Parameters[ToHtml | ToMarkdown](shape, node.parameters)

    async def run(self, context: Context) -> Outputs:
        given_for = await self._given.for_items(context, range(len(context.items)))

        def arguments(index: int) -> tuple[str, Value]:
            if not isinstance((given := given_for(index)).text, str):
                raise NodeError(f"The value to convert must be text, not {describe(given.text)}")
            return given.text, to_builtins(given.options)

        batches = Batches(context, SCRIPT, self._function, arguments)

        async def convert(index: int, item: Item, _: Fields) -> list[Item]:
            given = given_for(index)
            is_blank = isinstance(given, ToHtml) and not is_truthy(given.text)
            converted = given.text if is_blank else await batches.result(index)
            if converted is not UNDEFINED:
                set_field(item.json, given.destination_key, converted)
            return [Item(item.json, index)]

        return [await each_item(context, NO_PARAMETERS, convert)]
