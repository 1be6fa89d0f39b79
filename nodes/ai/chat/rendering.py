"""The chat's page. It is one document, which needs no other address than its own."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...builtin.web.forms.markup import stylesheet
from ...builtin.web.listening import Response
from .settings import Settings

_PAGE = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("page")),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)


def chat_page(settings: Settings) -> Response:
    """In a sandbox, it could neither keep its session nor send the visitor's password."""
    greetings = filter(None, map(str.strip, settings.initial_messages.split("\n")))
    html = _PAGE.get_template("chat.html").render(
        options=settings.options,
        greetings=list(greetings),
        css=stylesheet(settings.options.custom_css),
        is_streamed=settings.response_mode == "streaming",
    )
    headers = {"cache-control": "no-store", "referrer-policy": "no-referrer"}
    return Response(html, 200, headers | {"content-security-policy": _policy()}, is_sandboxed=False)


@cache
def _policy() -> str:
    digest = b64encode(sha256(_PAGE.get_template("chat.js").render().encode()).digest()).decode()
    return (
        f"script-src 'sha256-{digest}'; connect-src 'self'; object-src 'none';"
        " base-uri 'none'; form-action 'none'"
    )
