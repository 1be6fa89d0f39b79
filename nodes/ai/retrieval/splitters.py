"""The text splitters."""

from collections.abc import Sequence

from ...builtin.configured import Configured
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.parameters import Fields, Options
from .chunking import Chunker
from .documents import Document
from .languages import SEPARATORS
from .roles import Splitter


class Sizes(Fields, frozen=True):
    chunk_size: int = 1000
    chunk_overlap: int = 0


class Language(Options, frozen=True):
    split_code: str = ""


class RecursiveParameters(Sizes, frozen=True):
    options: Language = Language()

    def chunker(self) -> Chunker:
        if (language := self.options.split_code) not in SEPARATORS:
            raise NodeError(f"The splitter does not know the language {language!r}")
        return Chunker(self.chunk_size, self.chunk_overlap, SEPARATORS[language])


class CharacterParameters(Sizes, frozen=True):
    separator: str = ""

    def chunker(self) -> Chunker:
        return Chunker(self.chunk_size, self.chunk_overlap, [self.separator], cuts_once=True)


class _Chunking(Configured[RecursiveParameters | CharacterParameters], Splitter):
    versions = (1,)

    async def split(
        self, context: Context, index: int, documents: Sequence[Document]
    ) -> list[Document]:
        """As in n8n, the first item's parameters hold for all."""
        return await (await self.parameters.for_item(context)).chunker().split_all(documents)


class RecursiveSplitter(_Chunking):
    """Cuts a document at paragraphs, else lines, else words; or where a language's parts begin."""

    title = "Recursive Character Text Splitter"
    shape = RecursiveParameters


class CharacterSplitter(_Chunking):
    """Cuts a document at one separator, and joins the pieces into chunks."""

    title = "Character Text Splitter"
    shape = CharacterParameters
