"""The text splitters."""

from abc import abstractmethod

from ...builtin.configured import Configured
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.parameters import Fields, Options
from ..attached import SubNode
from .chunking import Chunker
from .languages import SEPARATORS


class Sizes(Fields, frozen=True):
    chunk_size: int = 1000
    chunk_overlap: int = 0


class Language(Options, frozen=True):
    split_code: str = ""


class RecursiveParameters(Sizes, frozen=True):
    options: Language = Language()


class CharacterParameters(Sizes, frozen=True):
    separator: str = ""


class Splitter(SubNode):
    versions = (1,)

    @abstractmethod
    async def chunker(self, context: Context) -> Chunker: ...


class RecursiveSplitter(Configured[RecursiveParameters], Splitter):
    """Cuts a document at paragraphs, else lines, else words; or where a language's parts begin."""

    title = "Recursive Character Text Splitter"
    shape = RecursiveParameters

    async def chunker(self, context: Context) -> Chunker:
        given = await self.parameters.for_item(context)
        if (language := given.options.split_code) not in SEPARATORS:
            raise NodeError(f"The splitter does not know the language {language!r}")
        return Chunker(given.chunk_size, given.chunk_overlap, SEPARATORS[language])


class CharacterSplitter(Configured[CharacterParameters], Splitter):
    """Cuts a document at one separator, and joins the pieces into chunks."""

    title = "Character Text Splitter"
    shape = CharacterParameters

    async def chunker(self, context: Context) -> Chunker:
        given = await self.parameters.for_item(context)
        return Chunker(given.chunk_size, given.chunk_overlap, [given.separator], cuts_once=True)
