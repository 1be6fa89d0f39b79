"""The embeddings models. All are reached by OpenAI's protocol."""

import math
from abc import abstractmethod
from base64 import b64decode
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct, field, structs

from ....engine.data import Digest
from ...builtin.configured import Configured
from ...http.messages import DEFAULT_TIMEOUT_MS
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.parameters import Fields, Options
from .. import vendors
from ..sdk_calls import SdkApi, VendorNode
from .documents import Vector, batches, dimensions_of, floats_of, vector_of, vectors_in
from .roles import Embedder

if TYPE_CHECKING:
    from openai import AsyncOpenAI

GEMINI_BATCH_SIZE = 100
"""The most that its API takes at once."""

Encoding = Literal["base64", "float"]


class EmbeddingOptions(Options, frozen=True):
    base_url: str = field(default="", name="baseURL")
    batch_size: int = 512
    dimensions: int | None = None
    encoding_format: Encoding = "base64"
    strip_new_lines: bool = True
    timeout: float = -1
    """In milliseconds, as n8n passes it on."""


class Model(Fields, frozen=True):
    model: str = ""
    options: EmbeddingOptions = EmbeddingOptions()


class GeminiModel(Fields, frozen=True):
    model_name: str = "models/gemini-embedding-001"


class Texts(Struct, frozen=True, omit_defaults=True):
    model: str
    texts: Sequence[str]
    encoding: Encoding
    dimensions: int | None = None


class Embedded(Struct, frozen=True, rename="camel"):
    vectors: Digest
    """One after another."""
    dimensions: int
    input_tokens: int


class Embeddings(Configured[Fields], VendorNode, Embedder):
    versions = (1,)
    shape = Model

    @abstractmethod
    def model_of(self, given: Any) -> Model:
        """From its parameters, which have that `shape`."""

    async def embed(self, context: Context, index: int, texts: Sequence[str]) -> list[Vector]:
        """Each batch is a recorded call for that item."""
        given = self.model_of(await self.parameters.for_item(context, index))
        options, payloads = given.options, context.run.payloads
        timeout_ms = options.timeout if options.timeout > 0 else DEFAULT_TIMEOUT_MS
        api = SdkApi(context, self.vendor, options.base_url, timeout_ms)
        if options.strip_new_lines:
            texts = [text.replace("\n", " ") for text in texts]

        async def send(client: "AsyncOpenAI", request: Texts) -> Embedded:
            vectors, tokens = await _embedded(client, request)
            return Embedded(payloads.write(b"".join(vectors)), dimensions_of(vectors[0]), tokens)

        vectors: list[Vector] = []
        for batch in batches(texts, options.batch_size):
            request = Texts(given.model, batch, options.encoding_format, options.dimensions)
            reply = await api.call(index, "embeddings", request, send, Embedded)
            vectors += vectors_in(payloads.read(reply.vectors), reply.dimensions)
        return vectors


async def _embedded(client: "AsyncOpenAI", request: Texts) -> tuple[list[Vector], int]:
    """Other servers leave out the usage or an index of 0, or send numbers whatever is asked."""
    more: dict[str, Any] = {"dimensions": request.dimensions} if request.dimensions else {}
    reply: Any = await client.embeddings.create(
        model=request.model, input=[*request.texts], encoding_format=request.encoding, **more
    )
    given = [each.embedding for each in sorted(reply.data, key=lambda each: each.index or 0)]
    vectors = [b64decode(each) if isinstance(each, str) else vector_of(each) for each in given]
    if len(vectors) != len(request.texts):
        raise NodeError(f"The model gave {len(vectors)} vectors for {len(request.texts)} texts")
    for each in vectors:
        if not each or len(each) != len(vectors[0]) or not math.isfinite(sum(floats_of(each))):
            raise NodeError("The model's vectors are empty, of several lengths, or not numbers")
    return vectors, (reply.usage and reply.usage.prompt_tokens) or 0


class OpenAiEmbeddings(Embeddings):
    """Turns text into vectors, with OpenAI or any server that speaks its protocol."""

    title = "Embeddings OpenAI"
    versions = (1, 1.1, 1.2)
    vendor = vendors.OPENAI

    def model_of(self, given: Model) -> Model:
        usual = "text-embedding-ada-002" if self.node.version == 1 else "text-embedding-3-small"
        return structs.replace(given, model=given.model or usual)


class OllamaEmbeddings(Embeddings):
    """Turns text into vectors, with an Ollama server."""

    title = "Embeddings Ollama"
    vendor = vendors.OLLAMA

    def model_of(self, given: Model) -> Model:
        return Model(given.model or "llama3.2", EmbeddingOptions(strip_new_lines=False))


class GeminiEmbeddings(Embeddings):
    """Turns text into vectors, with Google's Gemini API."""

    title = "Embeddings Google Gemini"
    vendor = vendors.GEMINI
    shape = GeminiModel

    def model_of(self, given: GeminiModel) -> Model:
        name = given.model_name.removeprefix("models/")
        return Model(name, EmbeddingOptions(batch_size=GEMINI_BATCH_SIZE))
