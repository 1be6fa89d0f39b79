"""Resume URLs. Their tokens are derived from the key, so the database holds none of its own."""

import hmac
import re
from typing import Literal

from ..services import Services
from .key import Key

_TOKEN = re.compile(r"[0-9a-f]{56}([0-9a-f]{8})")


def token_of(key: Key, run_id: str, link: int) -> str:
    """It ends in the link's number, so that it can be checked without reading the run."""
    return f"{key.derive(f'resume {run_id} {link}').hex()[:56]}{link:08x}"


def link_of(key: Key, run_id: str, token: str) -> int | None:
    """Which of the run's links the token is for. None if it is not one of them."""
    if (match := _TOKEN.fullmatch(token)) is None:
        return None
    link = int(match[1], 16)
    return link if hmac.compare_digest(token, token_of(key, run_id, link)) else None


def resume_url(services: Services, run_id: str, link: int, kind: Literal["webhook", "form"]) -> str:
    token = token_of(services.key, run_id, link)
    return f"{services.settings.base_url}/{kind}-waiting/{run_id}?signature={token}"
