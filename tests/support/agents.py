"""Runs AI nodes against the scripted model server."""

from .extras import require_ai
from .http import with_credentials
from .models import ModelServer, agent, ai_node, attach, chat_model
from .running import run
from .workflows import chain

THINK = ai_node("Think", "toolThink", 1.1)
CALCULATOR = ai_node("Calculator", "toolCalculator")

MODELS = {
    "completions": chat_model(),
    "messages": ai_node("Model", "lmChatAnthropic", 1.3, {}, "anthropicApi"),
    "responses": ai_node("Model", "lmChatOpenAi", 1.3, {}, "openAiApi"),
    "generateContent": ai_node("Model", "lmChatGoogleGemini", 1.1, {}, "googlePalmApi"),
    "chat": ai_node("Model", "lmChatOllama", 1, {}, "ollamaApi"),
}
"""A model for each protocol, by the end of the path that it asks."""


def model_with(protocol, **parameters):
    return MODELS[protocol] | {"parameters": MODELS[protocol]["parameters"] | parameters}


def require_extra():
    require_ai("anthropic", "openai")


def with_model(root=None, before=(), **attached):
    """The start, the nodes `before`, and then the root with a model and whatever else."""
    root = root or agent("Hi")
    return attach(chain(*before, root), root["name"], **{"model": chat_model()} | attached)


def in_order(*replies):
    """A script that gives each reply once."""
    remaining = iter(replies)
    return lambda body: next(remaining)


class Rig(ModelServer):
    """The server, and a database that has its credential."""

    def __init__(self, db):
        require_extra()
        super().__init__()
        self.db = with_credentials(db, self.credential())

    def run(self, document, script=None, items=None):
        self.chat = script or self.chat
        return run(document, items, db=self.db)

    @property
    def said(self):
        """The texts of the last request."""
        return [message["content"] for message in self.chats[-1]["messages"]]

    @property
    def results(self):
        """Of the tools, in the last request."""
        return [each["content"] for each in self.chats[-1]["messages"] if each["role"] == "tool"]

    @property
    def tools(self):
        return {each["function"]["name"]: each["function"] for each in self.chats[-1]["tools"]}
