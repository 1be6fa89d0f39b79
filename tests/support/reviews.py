"""An agent whose refunds need the approval of a person."""

from contextlib import contextmanager
from html import unescape

from . import apps
from .hosted import database_with, hosted
from .http import Server, with_credentials
from .models import ModelServer, agent, attach, calls, chat_model, in_turn
from .workflows import chain, node

PERSON = {"User-Agent": apps.BROWSER}


def review(name="Review", settings=None, **parameters):
    given = {"chatId": "7", "approvalOptions": {"values": {"approvalType": "double"}}}
    return hosted(
        "telegramHitlTool", 1.2, given | parameters, "telegramApi", name, **settings or {}
    )


def refunds(*orders, **more):
    return calls(*(("Refund", {"toolParameters": {"order": each}, **more}) for each in orders))


class Shop:
    """A bot that asks the staff, a model, and a service that pays refunds."""

    def __init__(self, folder, bot, model, service):
        self.bot, self.model, self.service = bot, model, service
        db = database_with(folder, telegramApi=apps.telegram_bot(bot))
        self.db = with_credentials(db, model.credential())
        body = {"sendBody": True, "specifyBody": "json"}
        body["jsonBody"] = "={{ {order: $fromAI('order')} }}"
        self.tool = node(
            "Refund", "httpRequestTool", 4.2, {"method": "POST", "url": service.url} | body
        )

    def workflow(self, reviewer=None, root=None, **keys):
        reviewer = reviewer or review()
        document = chain(root or agent("Refund it"), **keys)
        attach(document, "Agent", model=chat_model(), tool=reviewer)
        return attach(document, reviewer["name"], tool=self.tool)

    def start(self, ours, document, first_reply, item=None):
        self.model.chat = in_turn(first_reply, "Done")
        ours.deploy(document)
        ours.request("POST", "/webhook/hook", json=item or {})
        return ours.runs()[0]

    def link(self, label, message=-1):
        (row,) = self.bot.requests[message].json["reply_markup"]["inline_keyboard"]
        return next(button["url"] for button in row if label in button["text"])

    def press(self, ours, label, message=-1):
        status = ours.request("GET", self.link(label, message), None, PERSON).status
        ours.runs()
        return status

    @property
    def asked(self):
        return [unescape(each.json["text"]) for each in self.bot.requests]

    @property
    def paid(self):
        return [each.json["order"] for each in self.service.requests]

    @property
    def told(self):
        messages = self.model.chats[-1]["messages"]
        return [each["content"] for each in messages if each["role"] == "tool"]


@contextmanager
def open_shop(folder):
    with (
        Server(apps.Telegram()) as bot,
        ModelServer() as model,
        Server(lambda request: {"refunded": request.json["order"]}) as service,
    ):
        yield Shop(folder, bot, model, service)
