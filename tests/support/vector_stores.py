"""Servers for the hosted vector stores: a real Chroma, and loopback mocks of three others."""

import math
import os
import shutil
import subprocess
from contextlib import contextmanager
from urllib.error import URLError
from urllib.request import urlopen

from .command import wait_until
from .hosted import free_port, lacking
from .http import Answer
from .models import ai_node

TOKEN = "store-key-0123456789"


def store(kind, mode, name="Store", version=1.3, **parameters):
    """On the collection `facts`."""
    field, credential = {
        "ChromaDB": ("chromaCollection", "chromaSelfHostedApi"),
        "Pinecone": ("pineconeIndex", "pineconeApi"),
        "Qdrant": ("qdrantCollection", "qdrantApi"),
        "Redis": ("redisIndex", "redis"),
        "Supabase": ("tableName", "supabaseApi"),
    }[kind]
    given = {"mode": mode, field: {"__rl": True, "mode": "id", "value": "facts"}, **parameters}
    return ai_node(name, f"vectorStore{kind}", version, given, credential)


@contextmanager
def chroma_server(folder):
    """Gives its address. CHROMA names the program, if that is not on the path."""
    if not (program := shutil.which(os.environ.get("CHROMA", "chroma"))):
        lacking("the test of a real vector server needs chroma, which comes with chromadb")
    url = f"http://127.0.0.1:{(port := free_port())}"

    def is_up():
        try:
            return urlopen(f"{url}/api/v2/heartbeat").status == 200
        except (URLError, ConnectionError):
            return False

    words = [program, "run", "--host", "127.0.0.1", "--port", str(port), "--path", folder]
    env = os.environ | {"ANONYMIZED_TELEMETRY": "False"}
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, env=env) as server:
        try:
            wait_until(is_up)
            yield url
        finally:
            server.kill()


class Points:
    """What a mock has stored: by id, a vector and the service's own record."""

    def __init__(self):
        self.points = {}

    def nearest(self, query, count):
        def score(vector):
            product = sum(a * b for a, b in zip(query, vector, strict=True))
            return product / (math.hypot(*query) * math.hypot(*vector))

        scored = ((score(vector), id, record) for id, (vector, record) in self.points.items())
        return sorted(scored, key=lambda each: -each[0])[:count]


class Qdrant(Points):
    has_collection = False

    @staticmethod
    def credential(url):
        return {"qdrantApi": {"qdrantUrl": url, "apiKey": TOKEN}}

    def __call__(self, request):
        match request.method, request.path.split("/")[1:]:
            case "GET", ["collections"]:
                return {"result": {"collections": [{"name": "facts"}] * self.has_collection}}
            case "PUT", ["collections", "facts"]:
                self.has_collection = True
                return {"result": True}
            case "PUT", ["collections", "facts", "points"]:
                given = request.json["points"]
                self.points |= {each["id"]: (each["vector"], each["payload"]) for each in given}
                return {"result": {"status": "completed"}}
            case "POST", ["collections", "facts", "points", action]:
                asked = request.json
                found = self.nearest(asked.get("query") or asked["vector"], asked["limit"])
                points = [{"id": id, "score": s, "payload": record} for s, id, record in found]
                return {"result": {"points": points} if action == "query" else points}
            case _:
                return {"version": "1.19.0"}


class Pinecone(Points):
    """Its addresses are fixed, so it is asked for `/HOST/PATH`."""

    @staticmethod
    def credential(_url):
        return {"pineconeApi": {"apiKey": TOKEN}}

    def __call__(self, request):
        index = {
            "name": "facts",
            "host": "facts.pinecone.invalid",
            "metric": "cosine",
            "spec": {},
            "status": {"ready": True, "state": "Ready"},
        }
        match request.path.split("/")[2:]:
            case ["indexes"]:
                return {"indexes": [index]}
            case ["indexes", "facts"]:
                return index
            case ["vectors", "upsert"]:
                given = request.json["vectors"]
                self.points |= {each["id"]: (each["values"], each["metadata"]) for each in given}
                return {"upsertedCount": len(given)}
            case ["vectors", "delete"]:
                self.points.clear()
                return {}
            case ["query"]:
                found = self.nearest(request.json["vector"], request.json["topK"])
                return {"matches": [{"id": id, "score": s, "metadata": r} for s, id, r in found]}
            case _:
                return Answer({}, 404)


class Supabase(Points):
    @staticmethod
    def credential(url):
        return {"supabaseApi": {"host": url, "serviceRole": TOKEN}}

    def __call__(self, request):
        if request.path == "/rest/v1/facts":
            for row in request.json:
                self.points[row.get("id", len(self.points))] = row.pop("embedding"), row
            return Answer(b"", 201)
        found = self.nearest(request.json["query_embedding"], request.json["match_count"])
        return [row | {"id": id, "similarity": score} for score, id, row in found]
