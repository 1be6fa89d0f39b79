"""The action nodes of models' vendors, and a loopback server for all of them."""

import base64
import json

from stepfold.nodes.hosted.index import read_package
from stepfold.nodes.hosted.installation import install_command
from stepfold.nodes.hosted.vendor_package import VENDORS

from .hosted import lacking, require_packages
from .http import Answer
from .models import Calls, ModelServer, ai_node

PICTURE, SOUND = b"\x89PNG\r\n\x1a\n\xff\x00", b"ID3\xff\x00"

CREDENTIALS = {
    "anthropic": "anthropicApi",
    "googleGemini": "googlePalmApi",
    "moonshot": "moonshotApi",
    "ollama": "ollamaApi",
    "openAi": "openAiApi",
}


def require_vendors():
    require_packages()
    if not (package := read_package(VENDORS)) or package.is_partial:
        lacking(f"the tests of the vendors' nodes need `{install_command(VENDORS)}`")


def is_on_disk(secret, folder):
    return any(secret.encode() in each.read_bytes() for each in folder.iterdir() if each.is_file())


def vendor(kind, version, parameters, name="App", **settings):
    return ai_node(name, kind, version, parameters, CREDENTIALS[kind], **settings)


def messaging(kind="openAi", version=1.8, text="={{ $json.q }}", settings=None, **parameters):
    """Its operation Message a Model."""
    field = "responses" if kind == "openAi" and version >= 2 else "messages"
    model = {"__rl": True, "mode": "id", "value": "small"}
    given = {"modelId": model, field: {"values": [{"content": text}]}, **parameters}
    return vendor(kind, version, given, **settings or {})


def after_a_result(first, then="Done"):
    """A script for any vendor: `first`, until the model has been given a tool's result."""
    marks = ('"role": "tool"', "tool_result", "function_call_output")
    return lambda body: then if any(mark in json.dumps(body) for mark in marks) else first


class VendorServer(ModelServer):
    """Adds the vendors' own protocols, and their images and sounds."""

    def _answer(self, request):
        action = request.path.rpartition("/")[2].rpartition(":")[2]
        if action == "transcriptions":
            return {"text": f"{len(request.parts[-1][2])} bytes"}
        if action == "speech":
            return Answer(SOUND, headers={"Content-Type": "audio/mpeg"})
        if action == "generations":
            return {"data": [{"b64_json": base64.b64encode(PICTURE).decode()}]}
        forms = {"responses": _response, "generateContent": _candidates, "chat": _ollama}
        if action not in forms:
            return super()._answer(request)
        reply = self.chat(request.json)
        if isinstance(reply, Calls):
            return forms[action]("", reply)
        return forms[action](reply, []) if isinstance(reply, str) else reply


def _response(text, called):
    output = [
        {"type": "function_call", "call_id": f"c{n}", "name": name, "arguments": json.dumps(given)}
        for n, (name, given) in enumerate(called)
    ]
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    return {"id": "resp_1", "status": "completed", "output": output or [message]}


def _candidates(text, called):
    parts = [{"functionCall": {"name": name, "args": given}} for name, given in called]
    return {"candidates": [{"content": {"role": "model", "parts": parts or [{"text": text}]}}]}


def _ollama(text, called):
    wanted = [{"function": {"name": name, "arguments": given}} for name, given in called]
    return {"message": {"role": "assistant", "content": text, "tool_calls": wanted}, "done": True}
