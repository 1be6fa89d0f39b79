"""One loopback server for the services of n8n's hosted sub-nodes, and a MongoDB."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

from msgspec import structs

from stepfold.nodes.http.client import Client

from .command import wait_until
from .hosted import accepts, database_with, free_port, lacking
from .http import with_credentials
from .model_replies import INPUT_TOKENS, OUTPUT_TOKENS, Calls
from .models import KEY, ai_node
from .retrieval import require_extra
from .running import run
from .vendors import VendorServer, require_vendors


def turn_to(server, monkeypatch):
    """Any address with HTTPS is a vendor's fixed one. The server is asked for `/HOST/PATH`."""
    send = Client.send

    def to_loopback(self, request, *rest, **named):
        url = re.sub(r"^https:/", server.url, request.url)
        return send(self, structs.replace(request, url=url), *rest, **named)

    monkeypatch.setattr(Client, "send", to_loopback)


class Services(VendorServer):
    """With a database that has the credential of the native OpenAI nodes."""

    def __init__(self, folder):
        require_vendors()
        require_extra()
        super().__init__()
        self.folder = folder
        self.db = with_credentials(folder / "stepfold.db", self.credential())

    def run(self, document, items=None):
        return run(document, items, db=self.db)

    def node(self, name, kind, credential, parameters=None, version=1, **fields):
        """Also stores its credential, which has a key unless `fields` are given."""
        database_with(self.folder, **{credential: fields or {"apiKey": KEY}})
        return ai_node(name, kind, version, parameters, credential)

    def paths(self, ending):
        return [each for each in self.requests if each.path.endswith(ending)]

    def _answer(self, request):
        if request.path.startswith("/huggingface.co/api/models/"):
            model, task = request.path.split("/", 4)[4], "feature-extraction"
            live = {"providerId": model, "status": "live", "task": task}
            return {"inferenceProviderMapping": {"hf-inference": live}}
        match request.path.rpartition("/")[2]:
            case "embeddings":
                return {"id": "1"} | super()._answer(request)  # Mistral's client requires it
            case "embed":
                vectors = [self.embed(text) for text in request.json["texts"]]
                return {"id": "1", "response_type": "embeddings_floats", "embeddings": vectors}
            case "feature-extraction":
                return [self.embed(text) for text in request.json["inputs"]]
            case "rerank":
                return self._reranked(request.json)
            case "chat" if "cohere" in request.path:
                text = {"type": "text", "text": self.chat(request.json)}
                message = {"role": "assistant", "content": [text]}
                return {"id": "1", "finish_reason": "COMPLETE", "message": message}
            case "converse":
                return _converse(self.chat(request.json))
            case "api.php" if request.query.get("list") == "search":
                return {"query": {"search": [{"title": request.query["srsearch"]}]}}
            case "api.php":
                return {"query": {"pages": {"1": {"extract": f"On {request.query['titles']}"}}}}
            case "search":
                found = {"title": f"On {request.query['q']}", "url": "", "content": ""}
                return {"answer_box": {"answer": found["title"]}, "results": [found]}
            case "llm-api":
                return f"On {request.query['input']}".encode()
            case _:
                return super()._answer(request)

    def _reranked(self, body):
        """The longer a text, the better."""
        texts = [each if isinstance(each, str) else each["text"] for each in body["documents"]]
        results = [{"index": at, "relevance_score": len(t) / 100} for at, t in enumerate(texts)]
        results.sort(key=lambda each: -each["relevance_score"])
        return {"results": results[: body["top_n"]]}


def _converse(reply):
    """In the form of Amazon Bedrock."""
    content = [{"text": reply}]
    if isinstance(reply, Calls):
        content = [{"toolUse": {"toolUseId": "c1", "name": n, "input": a}} for n, a in reply]
    usage = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS}
    return {"output": {"message": {"role": "assistant", "content": content}}, "usage": usage}


@contextmanager
def mongo_server(folder):
    """Gives its port. MONGOD names the program, if that is not on the path."""
    if not (program := shutil.which(os.environ.get("MONGOD", "mongod"))):
        lacking("the tests of MongoDB need mongod, which conda-forge has as mongodb")
    port = free_port()
    folder.mkdir()
    place = ["--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket", "--dbpath", folder]
    with subprocess.Popen([program, *place], stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: accepts(port))
            yield port
        finally:
            server.kill()
