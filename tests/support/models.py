"""A scripted model server on loopback, which speaks each vendor's protocol.

    with ModelServer(in_turn(calls(("Calculator", {"input": "2+2"})), "4")) as server:
        document = attach(chain(agent("Add")), "Agent", model=chat_model(), tool=[calculator])
        finished = run(document, db=with_credentials(db, server.credential()))

A script is given each chat request's body. It returns text, `calls(...)`, `pieces(...)`, or
whatever a script of `Server` may. The first three are streamed if the request asks for that, and
text then comes a word at a time. Embeddings are made by `embed`.
"""

import base64
import re
import struct
import zlib

from .http import Answer, Server, exported
from .model_replies import FORMS, INPUT_TOKENS, Calls, Pieces
from .workflows import node

AI = "@n8n/n8n-nodes-langchain."
KEY = "sk-scripted-0123456789"

_KINDS = {"model": "languageModel", "parser": "outputParser", "splitter": "textSplitter"}


def calls(*named):
    """A reply that calls tools: each is a name and its arguments, as a value or as raw text."""
    return Calls(named)


def pieces(*parts):
    """A reply whose stream is laid out part by part. A part is one of these:

    - a piece of text, or `calls(...)`
    - a `threading.Event`, until which the stream pauses
    - `HANG_UP`, which drops the connection, or `END`, which ends the stream without its last event
    - a dict, which is sent as an event of its own
    """
    return Pieces(parts)


def turn_of(body):
    """How many times the model has spoken since the last words of the user."""
    turn, is_speaking = 0, False
    for message in body.get("messages") or body.get("input") or body["contents"]:
        parts = message.get("content") or message.get("parts")
        keys = {key for part in parts for key in part} if isinstance(parts, list) else set()
        role = "tool" if keys & {"tool_use_id", "functionResponse"} else message.get("role")
        # In the Responses API, one reply is several items.
        is_item = message.get("type") in ("function_call", "reasoning")
        was_speaking, is_speaking = is_speaking, is_item or role in ("assistant", "model")
        if is_speaking and not (was_speaking and "input" in body):
            turn += 1
        elif role == "user":
            turn = 0
    return turn


def in_turn(*replies):
    """A script that keeps no state, so a request that is sent again gets the same reply."""
    return lambda body: replies[turn_of(body)]


def word_counts(text, size=32):
    """An embedding by which texts that share words are near."""
    vector = [0.0] * size
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % size] += 1
    return vector


class ModelServer(Server):
    def __init__(self, chat=lambda body: "OK", embed=word_counts):
        super().__init__(self._answer)
        self.chat, self.embed = chat, embed

    @property
    def chats(self):
        """The bodies of the chat requests."""
        return [each.json for each in self.requests if not each.path.endswith("/embeddings")]

    def credential(self, kind="openAiApi", **fields):
        place = {
            "anthropicApi": {"url": self.url},
            "googlePalmApi": {"host": self.url},
            "ollamaApi": {"baseUrl": self.url},
        }.get(kind, {"url": f"{self.url}/v1"})
        return exported(kind, **{"apiKey": KEY, **place, **fields})

    def _answer(self, request):
        body = request.json
        if request.path.endswith("/embeddings"):
            return self._embeddings(body)
        if (form := FORMS.get(re.split("[/:]", request.path)[-1])) is None:
            return Answer({"error": {"message": f"No {request.path} here"}}, 404)
        reply = self.chat(body)
        if isinstance(reply, str):
            reply = Pieces(re.findall(r"\s*\S+|\s+", reply))
        elif isinstance(reply, Calls):
            reply = Pieces([reply])
        return form.answer(body, reply, self.closing) if isinstance(reply, Pieces) else reply

    def _embeddings(self, body):
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        vectors = [self.embed(text) for text in texts]
        if body.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors]
        data = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
        usage = {"prompt_tokens": INPUT_TOKENS, "total_tokens": INPUT_TOKENS}
        return {"object": "list", "model": body["model"], "data": data, "usage": usage}


def ai_node(name, kind, version=1, parameters=None, credential=None, **settings):
    """With a type of credential, it asks for the one that `ModelServer.credential` gives."""
    if credential:
        settings["credentials"] = {credential: {"id": credential, "name": "Mine"}}
    return node(name, AI + kind, version, parameters, **settings)


def chat_model(name="Model", **options):
    parameters = {"model": {"__rl": True, "mode": "list", "value": "small"}, "options": options}
    return ai_node(name, "lmChatOpenAi", 1.2, parameters, "openAiApi")


def agent(text, version=3, name="Agent", parameters=None, settings=None, **options):
    given = {"promptType": "define", "text": text, "options": options, **(parameters or {})}
    return ai_node(name, "agent", version, given, **settings or {})


def attach(document, root, /, **kinds):
    """Adds sub-nodes, each a node or a list: `model`, `tool`, `memory`, `parser`, `embedding`,
    `document`, `splitter` or `vectorStore`. A second model goes to the second input."""
    for short, given in kinds.items():
        kind = f"ai_{_KINDS.get(short, short)}"
        for position, each in enumerate(given if isinstance(given, list) else [given]):
            if each not in document["nodes"]:
                document["nodes"].append(each)
            link = {"node": root, "type": kind, "index": position if short == "model" else 0}
            links = document["connections"].setdefault(each["name"], {}).setdefault(kind, [[]])
            links[0].append(link)
    return document
