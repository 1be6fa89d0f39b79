"""What the operator can set."""

import os
import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ..engine.decide import LINGER_MS
from ..engine.errors import Refusal
from ..nodes.sdk.permissions import Permissions
from ..runs.snapshots import MIN_EVENTS_BETWEEN
from ..store.location import is_url

DEFAULT_MAX_STEPS = 500_000
DEFAULT_MAX_RUNS = 10_000
DEFAULT_REHEARSED_RUNS = 100
DEFAULT_MAX_UPLOAD_MB = 2048
DEFAULT_BODY_BUDGET_MB = 768
DEFAULT_BASE_URL = "http://127.0.0.1:5678"

Role = Literal["shared", "alone", "receiver"]
"""A process that is `alone` serves one run and its children, so it may try a suspected run.
A `receiver` stores new runs and delivers messages, and leaves it to others to run any node."""


class Intervals(Struct, frozen=True):
    """The pace of a process. No option sets these: they are handed in for tests to change."""

    lease_ms: int = 12_000
    watch_s: float = 0.1
    """Between renewals of the lease, and looks for messages to the runs that are under way."""
    poll_s: float = 0.25
    """Between looks in the store for runs that are due, changed triggers and data to erase."""
    gather_s: float = 0.008
    """While the process is busy, a commit waits up to so long for others to share it."""
    linger_ms: int = LINGER_MS
    snapshot_events: int = MIN_EVENTS_BETWEEN
    """A run has at least so many events between two snapshots."""


class Settings(Struct, frozen=True):
    db: str = "stepfold.db"
    key_file: Path | None = None
    """By default, beside the database. For a URL, in the user's folder of settings."""
    permissions: Permissions = Permissions()
    max_steps: int = DEFAULT_MAX_STEPS
    base_url: str = DEFAULT_BASE_URL
    """Where the outside world reaches `serve`."""
    max_runs: int = DEFAULT_MAX_RUNS
    """How many runs the process drives at once. Runs that wait for long do not count."""
    role: Role = "shared"
    token: str | None = None
    """For the API. By default, one is derived from the key."""
    proxy_hops: int = 0
    """How many reverse proxies stand before `serve`, whose word on a caller's address counts."""
    max_upload_bytes: int = DEFAULT_MAX_UPLOAD_MB << 20
    """The largest body that `serve` takes for a workflow, once it is decompressed."""
    body_budget_bytes: int = DEFAULT_BODY_BUDGET_MB << 20
    """The memory that the bodies of all requests in flight may take together."""
    intervals: Intervals = Intervals()

    def __post_init__(self) -> None:
        # A link that has been sent out cannot be mended.
        if not re.fullmatch(r"https?://[^\s/?#][^\s?#]*", self.base_url, re.IGNORECASE):
            example = "such as https://flows.example.com"
            raise Refusal(f"the base URL must be a whole address, {example}, not {self.base_url!r}")

    @property
    def key_path(self) -> Path:
        if self.key_file is None and is_url(self.db):
            return Path(
                os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "stepfold/key"
            )
        return self.key_file or Path(f"{Path(self.db).resolve()}.key")
