"""What every node is lent, whether it runs as a step or only takes a request for a trigger."""

import asyncio
import os
from collections.abc import Mapping

from ...engine.data import Millis
from ...nodes.sdk.host import Host
from ...store.rows import Change
from ..shared.state import VARIABLES, SharedState
from ..vault.credentials import AttemptCredentials
from .open_run import OpenRun


class BaseHost(Host):
    """What an `Attempt` and a `TriggerContext` have in common."""

    run: OpenRun

    def __init__(self, run: OpenRun) -> None:
        self.run = run  # pyright: ignore[reportIncompatibleVariableOverride]
        self.permissions = run.services.permissions
        self.resources = run.services.resources
        self.secrets = run.sealer.secrets
        self._shared: SharedState | None = None
        self._credentials: AttemptCredentials | None = None
        self._seed = ""

    def changes(self) -> list[Change]:
        """To the state that runs share. They are lost unless they are written."""
        return self._shared.changes() if self._shared else []

    @property
    def credentials(self) -> AttemptCredentials:
        if self._credentials is None:
            services = self.run.services
            self._credentials = AttemptCredentials(services.vault, services.turns, self.secrets)
        return self._credentials

    @property
    def shared(self) -> SharedState:
        if self._shared is None:
            log = self.run.log
            self._shared = SharedState(
                log.store, log.identity.workflow, log.state.private_to, self.run.sealer
            )
        return self._shared

    def random_bytes(self, count: int) -> bytes:
        return os.urandom(count)

    def now(self) -> Millis:
        return self.run.services.clock.now()

    async def pause(self, duration_ms: float) -> None:
        await asyncio.sleep(duration_ms / 1000)

    def require_real(self, what: str) -> None:
        """It is."""

    def variables(self) -> Mapping[str, str]:
        return VARIABLES.all(self.run.log.store)
