"""Drives runs: the one place where rules, nodes and the store meet.

The command line, the server and the library import only the names that are listed here: `Runtime`,
the values and errors that its methods take and give, and a few functions that write nothing and
need no runtime. Each is imported on first use, so that commands which only read start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .conflicts import retry_conflicts as retry_conflicts
    from .deploy.apply import Accepted as Accepted
    from .deploy.apply import CannotRun as CannotRun
    from .deploy.apply import Report as Report
    from .deploy.plan import Choices as Choices
    from .deploy.plan import SourceFile as SourceFile
    from .deploy.status import Deployed as Deployed
    from .drive.driver import LINGER_MS as LINGER_MS
    from .following import Follower as Follower
    from .plans import Plan as Plan
    from .plans import lacks as lacks
    from .plans import make_plan as make_plan
    from .repair.repairs import Arrived as Arrived
    from .runtime import Runtime as Runtime
    from .settings import DEFAULT_BASE_URL as DEFAULT_BASE_URL
    from .settings import DEFAULT_MAX_RUNS as DEFAULT_MAX_RUNS
    from .settings import DEFAULT_MAX_STEPS as DEFAULT_MAX_STEPS
    from .settings import Settings as Settings
    from .triggers.context import TriggerContext as TriggerContext
    from .upkeep.erasing.request import Erasure as Erasure
    from .upkeep.erasing.request import Incomplete as Incomplete
    from .upkeep.pruning import Retention as Retention
    from .vault.credentials import Label as Label
    from .vault.links import Signer as Signer
    from .vault.sealing import KeyNeeded as KeyNeeded
    from .vault.token import api_token as api_token
    from .virtual_time import SteppedRuntime as SteppedRuntime
    from .virtual_time import VirtualClock as VirtualClock
    from .watcher import Listener as Listener
    from .watcher import watch_until as watch_until
else:
    _NAMES = {
        ".conflicts": ["retry_conflicts"],
        ".deploy.apply": ["Accepted", "CannotRun", "Report"],
        ".deploy.plan": ["Choices", "SourceFile"],
        ".deploy.status": ["Deployed"],
        ".drive.driver": ["LINGER_MS"],
        ".following": ["Follower"],
        ".plans": ["Plan", "lacks", "make_plan"],
        ".repair.repairs": ["Arrived"],
        ".runtime": ["Runtime"],
        ".settings": ["DEFAULT_BASE_URL", "DEFAULT_MAX_RUNS", "DEFAULT_MAX_STEPS", "Settings"],
        ".triggers.context": ["TriggerContext"],
        ".upkeep.erasing.request": ["Erasure", "Incomplete"],
        ".upkeep.pruning": ["Retention"],
        ".vault.credentials": ["Label"],
        ".vault.links": ["Signer"],
        ".vault.sealing": ["KeyNeeded"],
        ".vault.token": ["api_token"],
        ".virtual_time": ["SteppedRuntime", "VirtualClock"],
        ".watcher": ["Listener", "watch_until"],
    }

    def __getattr__(name):
        for module, names in _NAMES.items():
            if name in names:
                return getattr(import_module(module, __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
