"""The checks that need no model."""

import re
from pathlib import Path

import msgspec
from ada_url import URL
from msgspec import Struct

from ...sandbox import call_trusted
from ...sdk.context import Context
from ...sdk.paths import field_names
from ...sdk.values import JsonObject
from .settings import Guardrails, Urls

SCRIPT = Path(__file__).with_name("finders.js")

_SCHEME = re.compile(r"[a-z][a-z\d+]*://|(data|javascript|vbscript|mailto):", re.IGNORECASE)


class Finding(Struct):
    name: str
    info: JsonObject
    found: list[tuple[str, str]]
    """Each piece of the text, and the label that may stand in for it."""

    @property
    def check(self) -> JsonObject:
        return {"name": self.name, "triggered": bool(self.found), "info": self.info}


async def find(context: Context, text: str, given: Guardrails) -> list[Finding]:
    finders = {
        "personalData": given.pii,
        "customRegex": given.custom_regex,
        "secretKeys": given.secret_keys,
        "urls": given.urls,
        "keywords": field_names(given.keywords),
    }
    wanted = [(name, msgspec.to_builtins(each)) for name, each in finders.items() if each]
    if not wanted:
        return []
    found = await call_trusted(context, SCRIPT, "find", text, wanted)
    findings = msgspec.convert(found, list[Finding])
    return [
        _judged(each, given.urls) if given.urls and each.name == "urls" else each
        for each in findings
    ]


def masked(text: str, findings: list[Finding]) -> str:
    labels = {piece: label for finding in findings for piece, label in finding.found}
    # Longest first, or a piece inside another would leave the rest of that one showing.
    pattern = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    return re.sub(pattern, lambda found: f"<{labels[found[0]]}>", text) if labels else text


def _judged(finding: Finding, rules: Urls) -> Finding:
    detected: list[str] = finding.info["detected"]
    reasons = {link: reason for link in detected if (reason := _objection(link, rules))}
    info = finding.info | {
        "allowed": [link for link in detected if link not in reasons],
        "blocked": list(reasons),
        "blockedReasons": [f"{link}: {reason}" for link, reason in reasons.items()],
    }
    return Finding(finding.name, info, [(link, "URL") for link in reasons])


def _objection(link: str, rules: Urls) -> str | None:
    url = _parsed(link)
    if url is None:
        return "it is malformed"
    if (scheme := url.protocol.removesuffix(":")) not in rules.allowed_schemes:
        return f"the scheme {scheme} is not allowed"
    if rules.block_userinfo and (url.username or url.password):
        return "it holds a user name or a password"
    allowed = filter(None, map(_parsed, field_names(rules.allowed_urls)))
    if url.hostname and not any(_covers(each, url, rules.allow_subdomains) for each in allowed):
        return "it is not among the allowed URLs"
    return None


def _parsed(link: str) -> URL | None:
    try:
        return URL(link if _SCHEME.match(link) else f"http://{link}")
    except ValueError:
        return None


def _covers(allowed: URL, url: URL, with_subdomains: bool) -> bool:
    host, own = url.hostname.removeprefix("www."), allowed.hostname.removeprefix("www.")
    is_on_host = host == own or (with_subdomains and host.endswith(f".{own}"))
    return is_on_host and f"{url.pathname}/".startswith(f"{allowed.pathname.rstrip('/')}/")
