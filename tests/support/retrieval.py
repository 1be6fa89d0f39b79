"""Workflows that fill a vector store and search it."""

from urllib.parse import urlsplit

from .extras import require_ai
from .http import exported
from .models import ai_node, attach
from .workflows import chain

FACTS = [
    {"text": "Cats purr and sleep", "topic": "pets"},
    {"text": "Dogs bark and fetch", "topic": "pets"},
    {"text": "Trains run on rails", "topic": "travel"},
]


def require_extra():
    require_ai("apsw", "mammoth", "openai", "sqlite_vec")


def embeddings(name="Embed", **options):
    return ai_node(name, "embeddingsOpenAi", 1.2, {"options": options}, "openAiApi")


def metadata(**values):
    return {"metadataValues": [{"name": name, "value": value} for name, value in values.items()]}


def loader(version=1.1, **parameters):
    return ai_node("Load", "documentDefaultDataLoader", version, parameters)


def fact_loader():
    options = {"metadata": metadata(topic="={{ $json.topic }}")}
    return loader(jsonMode="expressionData", jsonData="={{ $json.text }}", options=options)


def simple(mode, key="facts", version=1.3, name="Store", **parameters):
    place = {"__rl": True, "mode": "list", "value": key} if version >= 1.2 else key
    given = {"mode": mode, "memoryKey": place, **parameters}
    return ai_node(name, "vectorStoreInMemory", version, given)


def pgvector(mode, name="Store", **parameters):
    return ai_node(name, "vectorStorePGVector", 1.3, {"mode": mode, **parameters}, "postgres")


def filling(store, *after, document=None, embedding=None, **keys):
    sub_nodes = {"embedding": embedding or embeddings(), "document": document or fact_loader()}
    return attach(chain(store, *after, **keys), store["name"], **sub_nodes)


def searching(store, **keys):
    """For the text of each item."""
    store["parameters"]["prompt"] = "={{ $json.text }}"
    return attach(chain(store, **keys), store["name"], embedding=embeddings())


def texts(finished):
    return [each["document"]["pageContent"] for each in finished.json()]


def login(url, **fields):
    """The credential for the PostgreSQL database at that URL."""
    place = urlsplit(url)
    given = {"host": place.hostname, "port": place.port, "database": place.path[1:]}
    return exported(
        "postgres", **given | {"user": place.username, "password": place.password} | fields
    )
