"""What the sync and the async runtime are made with."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Collection, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

from ..engine.errors import Refusal
from ..nodes.sdk.permissions import Permissions
from ..scheduler import DEFAULT_BASE_URL, DEFAULT_MAX_STEPS, Runtime, Settings
from .app import App, Member
from .events import Event, Subscriber
from .session import Session
from .workflow import Workflow

STEP_GRACE_S = 30
SUBSCRIBER_GRACE_S = 5

_Path = str | os.PathLike[str]


class RuntimeBase:
    def __init__(
        self,
        db: _Path,
        app: Iterable[Member] = (),
        *,
        worker: bool = True,
        allow: Collection[Literal["python", "commands", "env"]] = (),
        allow_files: Iterable[_Path] = (),
        max_steps: int = DEFAULT_MAX_STEPS,
        base_url: str = DEFAULT_BASE_URL,
        key_file: _Path | None = None,
    ) -> None:
        """Opens nothing yet. `app` lists the workflows, and any other functions that runs call.

        With `worker=False` it stores runs and signals, and another process runs the steps.
        The other options are those of the command line.
        """
        if isinstance(app, Workflow):
            raise Refusal("give the workflows as a list: Runtime(db, [workflow])")
        if isinstance(allow_files, str | os.PathLike):
            allow_files = [allow_files]  # or else each character would be a folder, and / is one
        self._app = App(app)
        self._subscribers: list[Subscriber] = []
        self._settings = Settings(
            os.fspath(db),
            None if key_file is None else Path(key_file),
            Permissions(
                python="python" in allow,
                commands="commands" in allow,
                env="env" in allow,
                files=tuple(Path(folder).resolve() for folder in allow_files),
                functions=self._app.functions,
                workflows=self._app.documents,
            ),
            max_steps,
            base_url.rstrip("/"),
            role="shared" if worker else "receiver",
        )

    def subscribe(self, hear: Callable[[Event], object]) -> Callable[[], None]:
        """Tells a function, sync or async, of the events that this process writes.

        Returns the function that ends the subscription.
        """
        subscriber = Subscriber(hear)
        self._subscribers.append(subscriber)
        return lambda: self._subscribers.remove(subscriber)

    @asynccontextmanager
    async def _open_session(self) -> AsyncGenerator[Session]:
        """At its end, the steps under way get time to finish, and the runs are left resumable."""
        async with Runtime.open(self._settings, "create") as runtime:
            session = Session(runtime, self._app, self._subscribers)
            if self._settings.role != "receiver":
                await runtime.workflows.keep_schedules(self._app.scheduled.values())
            async with runtime.working():
                try:
                    yield session
                finally:
                    await runtime.drain(STEP_GRACE_S)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(session.subscribers_caught_up(), SUBSCRIBER_GRACE_S)
