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

from ...nodes.builtin.web.listening import Rejection
from ...scheduler import Runtime
from ..access import Caller, Gate
from ..api.app import make_api
from ..api.openapi import PREFIX
from ..api.operation import Backend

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


def add_inspector(app: web.Application, gate: Gate) -> None:
    async def page(request: web.Request) -> web.Response:
        nonce, status = secrets.token_urlsafe(), 200
        headers = _HEADERS | {"Content-Security-Policy": _POLICY.format(nonce=nonce)}
        try:
            gate.bearer_of(request)
        except Rejection as rejection:
            status, headers = rejection.status, headers | rejection.headers
        template, parts = _sources()
        text = template.substitute(parts, nonce=nonce)
        return web.Response(text=text, status=status, content_type="text/html", headers=headers)

    async def root(_: web.Request) -> web.Response:
        # It is relative, since a reverse proxy may serve all this under a path of its own.
        return web.Response(status=302, headers={hdrs.LOCATION: PATH.lstrip("/")})

    app.router.add_get("/", root)
    app.router.add_get(PATH, page)
    app.router.add_get(PATH.rstrip("/"), page)


def inspector_app(runtime: Runtime, token: str) -> web.Application:
    """The page alone, with only the operations that read."""
    app, gate = web.Application(), Gate(token, Caller("stepfold inspect", "read"))
    add_inspector(app, gate)
    app.add_subapp(PREFIX, make_api(Backend(runtime), gate, only_reads=True))
    return app


@cache
def _sources() -> tuple[Template, dict[str, str]]:
    styles = "\n".join(path.read_text("utf-8") for path in sorted(_HERE.glob("css/*.css")))
    scripts = {path.relative_to(_HERE / "js"): path for path in sorted(_HERE.glob("js/**/*.js"))}
    modules = {
        f"inspector/{name}": _data_url(
            "text/javascript", path.read_bytes() + f"//# sourceURL={name}".encode()
        )
        for name, path in scripts.items()
    }
    parts = {
        "icon": _data_url("image/svg+xml", (_HERE / "icon.svg").read_bytes()),
        "styles": styles,
        "import_map": json.dumps({"imports": modules}),
    }
    return Template((_HERE / "index.html").read_text("utf-8")), parts


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
