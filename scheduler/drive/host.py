"""What every node is lent, whether it runs as a step or only takes a request for a trigger."""

from collections.abc import Mapping

from ...engine.data import Millis
from ...store.rows import Change
from ..shared.state import SharedState, variables
from ..vault.credentials import AttemptCredentials
from .open_run import OpenRun


class BaseHost:
    """The part of `nodes.sdk.host.Host` that an `Attempt` and a `TriggerContext` have in common."""

    def __init__(self, run: OpenRun) -> None:
        self.run = run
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

    def now(self) -> Millis:
        return self.run.services.clock.now()

    def variables(self) -> Mapping[str, str]:
        return variables(self.run.log.store)
