"""Resume URLs. Their tokens are derived from the key, so the database holds none of its own."""

import hmac
import re
from typing import Literal

from ..services import Services
from .key import Key

Kind = Literal["webhook", "form"]

_TOKEN = re.compile(r"[0-9a-f]{56}([0-9a-f]{8})")


class Signer:
    """A subject is a run's id, or any other text that a series of tokens is made for."""

    def __init__(self, key: Key) -> None:
        self._key = key

    def token_of(self, subject: str, number: int) -> str:
        """It ends in the number, so that it can be checked without reading the run."""
        return f"{self._key.derive(f'resume {subject} {number}').hex()[:56]}{number:08x}"

    def number_in(self, subject: str, token: str) -> int | None:
        """None if the token is not one of the subject's."""
        if (match := _TOKEN.fullmatch(token)) is None:
            return None
        number = int(match[1], 16)
        return number if hmac.compare_digest(token, self.token_of(subject, number)) else None


def steps_of(run_id: str) -> str:
    """The subject of the tokens that each answer the wait at one step."""
    return f"{run_id} page"


def resume_url(services: Services, run_id: str, link: int, kind: Kind) -> str:
    return _url(services, run_id, kind, Signer(services.key).token_of(run_id, link))


def step_url(services: Services, run_id: str, step: int, kind: Kind) -> str:
    """It answers the wait at that step, and no other."""
    return _url(services, run_id, kind, Signer(services.key).token_of(steps_of(run_id), step))


def _url(services: Services, run_id: str, kind: Kind, token: str) -> str:
    return f"{services.settings.base_url}/{kind}-waiting/{run_id}?signature={token}"
