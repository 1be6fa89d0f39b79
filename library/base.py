"""What the sync and the async runtime are made with."""

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Literal

from ..engine.errors import Refusal
from ..nodes.sdk.permissions import Permissions
from ..scheduler import DEFAULT_BASE_URL, DEFAULT_MAX_STEPS, Settings
from .app import App, Member
from .events import Event, Subscriber
from .workflow import Workflow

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
