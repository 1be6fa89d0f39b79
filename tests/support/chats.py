"""Builds the workflows that the tests of chats talk to."""

from .http import exported
from .models import ai_node
from .workflows import chain, node, setter

CHAT = "/webhook/chat-id/chat"
ECHO = setter("Echo", {"output": "=You said {{ $json.chatInput }}"})
FAIL = node("Fail", "stopAndError", 1, {"errorMessage": "A private matter"})
LINK = setter("Link", {"link": "={{ $execution.resumeUrl }}", "output": "A secret draft"})
LOGIN = exported("httpBasicAuth", user="ann", password="open-sesame")


def chat(*nodes, parameters=None, at="chat-id", **options):
    given = {"public": True, "options": options, **(parameters or {})}
    credential = "httpBasicAuth" if "authentication" in given else None
    trigger = ai_node("Chat", "chatTrigger", 1.3, given, credential, webhookId=at)
    return chain(*nodes, start=trigger, id=at)


def approve(server):
    """Ends the wait of the last run, which has passed `LINK`, in a server that is `InProcess`."""
    link = server.runtime.callbacks.signer.token_of(run := server.runs()[-1].id, 0)
    address = f"/webhook-waiting/{run}?signature={link}"
    reply = server.request("POST", address, json={"message": "A secret remark"})
    assert reply.status == 200, reply.text
    return reply


def tell_visitor(message, name="Tell"):
    return ai_node(name, "chat", 1.3, {"message": message})


def ask_visitor(message, name="Ask", version=1.3, **parameters):
    return ai_node(
        name, "chat", version, {"message": message, "operation": "sendAndWait"} | parameters
    )
