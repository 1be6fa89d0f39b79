"""Approvals that are answered inside Slack or Telegram, by buttons that open no browser.

The app posts each press to one fixed address, with the *reference* that the button carries. That
names the run, and ends in a code that only one step can make. The step's wait keeps digests of its
codes, by which the server finds it. So a button answers no wait but the one that it was sent for.

The node itself checks that the press comes from the app, and from a person who may answer.
`js/buttons.js` has it take its references and its secret from here.
"""

import hmac
import re
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Literal

import msgspec
from msgspec import Struct

from ..sdk.context import Context
from ..sdk.values import JsonObject
from .process import Questions

App = Literal["slack", "telegram"]
Decision = Literal["a", "d"]
"""To approve or to decline."""

PRESS = "button"
"""The name in a request's query by which the node knows that it must check it as a press."""

_SWITCHES: dict[str, App] = {"captureResponder": "slack", "chatApproval": "telegram"}

_REFERENCE = re.compile(r"nhitl1\|(?P<run>\w+)\|(?P<code>[ad]\|[0-9a-f]{32})", re.ASCII)
"""The form that n8n's nodes parse. It fits in the 64 bytes that Telegram allows."""


class Buttons(Struct, frozen=True):
    """The details of a wait whose message has such buttons."""

    app: App
    digests: list[str]

    @classmethod
    def of(cls, context: Context, app: App) -> "Buttons":
        return cls(app, [_digest(_code(context, each)) for each in ("a", "d")])

    @classmethod
    def among(cls, details: object) -> "Buttons | None":
        """From the stored details of any wait."""
        with suppress(msgspec.ValidationError):
            return msgspec.convert(details, cls)


class Reference(Struct, frozen=True):
    run: str
    code: str

    @classmethod
    def read(cls, text: str) -> "Reference | None":
        found = _REFERENCE.fullmatch(text)
        return cls(found["run"], found["code"]) if found else None

    def is_among(self, buttons: Buttons) -> bool:
        return _digest(self.code) in buttons.digests


def app_that_answers(parameters: JsonObject) -> App | None:
    """The one inside which a Send and Wait may be answered."""
    return next((app for name, app in _SWITCHES.items() if parameters.get(name)), None)


def questions(context: Context) -> Questions:
    return {
        "buttonReference": (Decision, partial(_reference, context)),
        "botSecret": (str, partial(_bot_secret, context)),
    }


async def _reference(context: Context, decision: Decision) -> str:
    code = _code(context, decision)
    context.host.secrets.add(code.partition("|")[2])
    return f"nhitl1|{context.run.id}|{code}"


async def _bot_secret(context: Context, access_token: str) -> str:
    """What Telegram is told to send with each press. Every process works out the same one."""
    secret = hmac.new(access_token.encode(), b"stepfold buttons", sha256).hexdigest()
    context.host.secrets.add(secret)
    return secret


def _code(context: Context, decision: Decision) -> str:
    signed = hmac.new(context.host.seed.encode(), f"button {decision}".encode(), sha256)
    return f"{decision}|{signed.hexdigest()[:32]}"


def _digest(code: str) -> str:
    return sha256(code.encode()).hexdigest()
