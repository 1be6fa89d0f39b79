"""The text splitters."""

from abc import abstractmethod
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


class CharacterParameters(Sizes, frozen=True):
    separator: str = ""


class _Chunking(Splitter):
    versions = (1,)

    @abstractmethod
    async def chunker(self, context: Context) -> Chunker: ...

    async def split(
        self, context: Context, index: int, documents: Sequence[Document]
    ) -> list[Document]:
        """As in n8n, the first item's parameters hold for all."""
        return await (await self.chunker(context)).split_all(documents)


class RecursiveSplitter(Configured[RecursiveParameters], _Chunking):
    """Cuts a document at paragraphs, else lines, else words; or where a language's parts begin."""

    title = "Recursive Character Text Splitter"
    shape = RecursiveParameters

    async def chunker(self, context: Context) -> Chunker:
        given = await self.parameters.for_item(context)
        if (language := given.options.split_code) not in SEPARATORS:
            raise NodeError(f"The splitter does not know the language {language!r}")
        return Chunker(given.chunk_size, given.chunk_overlap, SEPARATORS[language])


class CharacterSplitter(Configured[CharacterParameters], _Chunking):
    """Cuts a document at one separator, and joins the pieces into chunks."""

    title = "Character Text Splitter"
    shape = CharacterParameters

    async def chunker(self, context: Context) -> Chunker:
        given = await self.parameters.for_item(context)
        return Chunker(given.chunk_size, given.chunk_overlap, [given.separator], cuts_once=True)
