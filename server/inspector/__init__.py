"""The web inspector: one page, which holds no data and reads runs through the API.

Nothing answers without the token, and a browser runs no script file that comes with status 401.
So the page carries its styles and modules within it, and comes with the refusal itself.
"""

import json
import secrets
from base64 import b64encode
from functools import cache
from pathlib import Path
from string import Template

from aiohttp import hdrs, web
from aiohttp.typedefs import Middleware

from ..api.app import make_reading_api
from ..api.openapi import PREFIX
from ..api.reader import Reader

PATH = "/inspector/"

_HERE = Path(__file__).parent

# Not 'self', since workflows answer on this origin too. A module's imports inherit its nonce.
_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def add_inspector(app: web.Application, token_check: Middleware) -> None:
    async def admit(_: web.Request) -> web.Response:
        return web.Response()

    async def page(request: web.Request) -> web.Response:
        verdict = await token_check(request, admit)
        nonce = secrets.token_urlsafe()
        headers = _HEADERS | {"Content-Security-Policy": _POLICY.format(nonce=nonce)}
        if challenge := verdict.headers.get(hdrs.WWW_AUTHENTICATE):
            headers[hdrs.WWW_AUTHENTICATE] = challenge
        template, parts = _sources()
        text = template.substitute(parts, nonce=nonce)
        return web.Response(
            text=text, status=verdict.status, content_type="text/html", headers=headers
        )

    app.router.add_get(PATH, page)
    app.router.add_get(PATH.rstrip("/"), page)


def inspector_app(reader: Reader, token_check: Middleware) -> web.Application:
    """The inspector alone, with only the operations that read."""
    app = web.Application()
    add_inspector(app, token_check)
    app.add_subapp(PREFIX, make_reading_api(reader, token_check))
    return app


@cache
def _sources() -> tuple[Template, dict[str, str]]:
    styles = "\n".join(path.read_text("utf-8") for path in sorted(_HERE.glob("css/*.css")))
    modules = {
        f"inspector/{path.name}": _data_url(
            "text/javascript", path.read_bytes() + f"//# sourceURL={path.name}".encode()
        )
        for path in sorted(_HERE.glob("js/*.js"))
    }
    parts = {
        "icon": _data_url("image/svg+xml", (_HERE / "icon.svg").read_bytes()),
        "styles": styles,
        "import_map": json.dumps({"imports": modules}),
    }
    return Template((_HERE / "index.html").read_text("utf-8")), parts


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
