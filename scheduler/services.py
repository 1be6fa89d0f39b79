"""What the runs of one process share."""

import logging
import os
import socket
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

from msgspec import structs

from ..engine.body.rules import Keeping
from ..nodes.program import Program
from ..nodes.sdk.resources import Resources
from ..nodes.sdk.tasks import Tasks
from ..nodes.secrets import Secrets
from ..store.interface import Store, StoreError
from ..store.log_format import decode_workflow
from .clock import Clock
from .deploy.registry import Deployments
from .drafts import Drafts
from .limits.concurrency import ConcurrencyLimit
from .limits.rate import RateLimit
from .plans import Plan
from .settings import Settings
from .turns import Turns
from .vault.credentials import Vault
from .vault.key import Key
from .watcher import Watcher
from .writer import Writer

CACHED_PROGRAMS = 512
COMPLAINT_PAUSE_MS = 5000

if TYPE_CHECKING:
    from .tracing.exporter import Traces

logger = logging.getLogger("stepfold")

RandomBytes = Callable[[int], bytes]
"""For the names and salts of runs. Keys and nonces always come from the operating system."""


class Services:
    def __init__(
        self, settings: Settings, store: Store, clock: Clock, random_bytes: RandomBytes = os.urandom
    ) -> None:
        self.settings = settings
        self.store = store
        self.clock = clock
        self.random_bytes = random_bytes
        self.owner = f"{socket.gethostname()}-{os.getpid()}-{random_bytes(4).hex()}"
        self.writer = Writer(store, settings.intervals.gather_s)
        self.key = Key(settings.key_path)
        self.vault = Vault(store, self.writer, self.key)
        self.turns = Turns(self)
        self.tasks = Tasks()
        """Background work, which is canceled when the process stops."""
        self.concurrency_limit = cache(partial(ConcurrencyLimit, self, self.tasks))
        self.rate_limit = cache(partial(RateLimit, self, self.tasks))
        self.common_secrets = Secrets()
        """Those that it has seen in what all workflows share."""
        self.resources = Resources()
        self.watcher = Watcher(store)
        self.drafts = Drafts(store, self.watcher, self.tasks)
        self.traces: Traces | None = None
        """Set while runs are driven, if they are to be traced."""
        self.permissions = structs.replace(
            settings.permissions, private=(*store.files(), self.key.path.resolve())
        )
        self.keeps_bodies: Keeping = "briefly" if settings.role == "shared" else "never"
        self.is_draining = False
        """No new step or call begins."""
        self.program = lru_cache(CACHED_PROGRAMS)(partial(load_program, store))
        self.deployments = Deployments(store, self.program)
        self.app_plans: dict[str, Plan] = {}
        """Those of the application's workflows that have been started as children."""
        self.misfits: dict[str, int] = {}
        """The runs that this process's code did not fit, each with the number of its steps then."""
        self._quiet_until = 0

    def complain(self, error: StoreError) -> None:
        """For work that is tried several times a second."""
        if (now := self.clock.now()) >= self._quiet_until:
            logger.warning("%s", error)
            self._quiet_until = now + COMPLAINT_PAUSE_MS


def load_program(store: Store, workflow_hash: str) -> Program:
    body = store.workflow(workflow_hash)
    if body is None:
        raise StoreError(f"workflow {workflow_hash} is missing")
    return Program(decode_workflow(body))
