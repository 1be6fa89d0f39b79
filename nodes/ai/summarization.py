from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from ..sdk.context import Context
from ..sdk.items import Item, Outputs
from ..sdk.parameters import Fields, Inside, Options, Verbatim
from ..sdk.values import JsonObject
from .attached import any_attached, the_attached
from .conversation import Conversation
from .formats import filled
from .messages import Message
from .prompts import Paced
from .retrieval.chunking import Chunker
from .retrieval.documents import Document
from .retrieval.loader import LoaderParameters, documents_in
from .retrieval.roles import DocumentSource, Splitter

PROMPT = "Summarise this text briefly. Give the summary and nothing else.\n\n{text}"

REFINE_PROMPT = """This is the summary of a text so far:

{existing_answer}

This is the text's next part:

{text}

Give one brief summary of all of it, and nothing else."""

MAX_CHARACTERS = 12_000
"""Of the last prompt of Map Reduce: n8n's 3,000 tokens, at four characters each."""

MAX_ROUNDS = 10

Ask = Callable[[str], Awaitable[str]]


class _Method(Fields, frozen=True):
    summarization_method: Literal["map_reduce", "refine", "stuff"] = "map_reduce"
    combine_map_prompt: str = ""
    prompt: str = ""
    refine_prompt: str = ""
    refine_question_prompt: str = ""

    async def summary(self, ask: Ask, texts: list[str]) -> JsonObject:
        if self.summarization_method == "refine":
            return {"output_text": await self._refined(ask, texts)}
        for _ in range(MAX_ROUNDS if self.summarization_method == "map_reduce" else 0):
            if len(self._last_prompt(texts)) < MAX_CHARACTERS:
                break
            template = self.combine_map_prompt or PROMPT
            texts = [await ask(filled(template, text=text)) for text in texts]
        return {"text": await ask(self._last_prompt(texts))}

    def _last_prompt(self, texts: list[str]) -> str:
        return filled(self.prompt or PROMPT, text="\n\n".join(texts))

    async def _refined(self, ask: Ask, texts: list[str]) -> str:
        first, *others = texts or [""]
        summary = await ask(filled(self.refine_question_prompt or PROMPT, text=first))
        for text in others:
            template = self.refine_prompt or REFINE_PROMPT
            summary = await ask(filled(template, existing_answer=summary, text=text))
        return summary


class _Options(Options, frozen=True):
    binary_data_key: str = ""
    summarization_method_and_prompts: Annotated[_Method, Inside("values")] = _Method()
    batching: Verbatim = None


class _Settings(Fields, frozen=True):
    operation_mode: Literal["nodeInputJson", "nodeInputBinary", "documentLoader"] = "nodeInputJson"
    chunking_mode: Literal["simple", "advanced"] = "simple"
    chunk_size: int = 1000
    chunk_overlap: int = 200
    options: _Options = _Options()


class SummarizationChain(Paced[_Settings]):
    """Has a chat model summarise each item's text or file: whole, in parts, or part after part."""

    title = "Summarization Chain"
    versions = (2, 2.1)
    shape = _Settings
    batches_since = 2.1

    async def run(self, context: Context) -> Outputs:
        load = None
        if self.node.parameters.get("operationMode") == "documentLoader":
            loader = the_attached(context, "ai_document", DocumentSource)
            load = await loader.behaviour.loading(loader.context)

        async def summarise(index: int, item: Item, settings: _Settings) -> list[Item]:
            async def ask(prompt: str) -> str:
                conversation = await Conversation.begin(context, index)
                return (await conversation.say([Message("user", prompt)])).text

            documents = await (load(index) if load else _chunks(context, index, item, settings))
            method = settings.options.summarization_method_and_prompts
            summary = await method.summary(ask, [each.page_content for each in documents])
            return [Item({field: summary}, index)]

        size, _ = await self.batching(context)
        # Workflows read it where n8n puts it, which depends on the size of a batch.
        field = "output" if size > 1 else "response"
        return [await self.each_item(context, summarise)]


async def _chunks(context: Context, index: int, item: Item, settings: _Settings) -> list[Document]:
    field = settings.options.binary_data_key
    wanted = LoaderParameters(
        data_type="binary" if settings.operation_mode == "nodeInputBinary" else "json",
        binary_mode="specificField" if field else "allInputData",
        binary_data_key=field,
    )
    documents = await documents_in(context, item, wanted)
    if settings.chunking_mode == "simple":
        chunker = Chunker(settings.chunk_size, settings.chunk_overlap, keeps_separators=True)
        return await chunker.split_all(documents)
    if splitter := any_attached(context, "ai_textSplitter", Splitter):
        return await splitter.behaviour.split(splitter.context, index, documents)
    return documents
