"""The chat's page. It is one document, which needs no other address than its own.

In a sandbox, it could neither keep its session nor send the visitor's password. So it shares the
inspector's origin, and its policy keeps everyone else's code out: only its own scripts run, and the
browser refuses to make HTML of any text.
"""

import secrets
from base64 import b64encode
from functools import cache
from pathlib import Path

from jinja2 import FileSystemLoader

from ...builtin.web.forms.markup import stylesheet
from ...builtin.web.forms.rendering import page_templates
from ...builtin.web.listening import Response
from .settings import Settings

_FILES = Path(__file__).with_name("page")
_MARKDOWN_IT = Path(__file__).parents[2] / "sandbox" / "vendor" / "markdown-it.js"

_PAGE = page_templates().overlay(loader=FileSystemLoader(_FILES))
_POLICY = (
    "script-src 'nonce-{nonce}'; connect-src 'self'; object-src 'none'; frame-src 'none';"
    " base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)


def chat_page(settings: Settings) -> Response:
    greetings = filter(None, map(str.strip, settings.initial_messages.split("\n")))
    nonce = secrets.token_urlsafe()
    html = _PAGE.get_template("chat.html").render(
        options=settings.options,
        greetings=list(greetings),
        css=stylesheet(settings.options.custom_css),
        modules=_modules(),
        nonce=nonce,
    )
    headers = {
        "cache-control": "no-store",
        "referrer-policy": "no-referrer",
        "content-security-policy": _POLICY.format(nonce=nonce),
    }
    return Response(html, 200, headers, is_sandboxed=False)


@cache
def _modules() -> dict[str, str]:
    """For an import map. Libraries are bundled as CommonJS, which a browser cannot import."""
    sources = {f"chat/{path.name}": path.read_bytes() for path in sorted(_FILES.glob("*.js"))}
    sources["markdown-it"] = (
        b"const module = {};\n%b\nexport default module.exports.default;"
        % _MARKDOWN_IT.read_bytes()
    )
    return {
        name: f"data:text/javascript;base64,{b64encode(source).decode()}"
        for name, source in sources.items()
    }
