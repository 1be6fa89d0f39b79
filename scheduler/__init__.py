"""Drives runs: the one place where rules, nodes and the store meet.

The command line, the server and the library import only the names that are listed here: `Runtime`,
the values and errors that its methods take and give, and a few functions that write nothing and
need no runtime. Each is imported on first use, so that commands which only read start quickly.
"""

# ruff: noqa: F401
# pyright: reportUnusedImport=false

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .conflicts import retry_conflicts
    from .deploy.apply import Accepted, CannotRun, Report
    from .deploy.changes import changes_between
    from .deploy.history import HistoryEntry
    from .deploy.plan import Choices, SourceFile
    from .deploy.status import Deployed
    from .drafts import Draft
    from .following import Follower
    from .n8n.api import N8nApi, N8nOutage
    from .n8n.comparing.comparison import ExecutionFilter
    from .n8n.comparing.report import ComparisonReport
    from .n8n.importing.findings import Finding
    from .n8n.old_links import old_links
    from .n8n.source import Execution, N8nSource, open_source
    from .n8n.sync import SyncChoices, Synced
    from .plans import Plan, lacks, make_plan
    from .rehearse.differences import Difference, Rehearsed
    from .rehearse.report import (
        RehearsalSummary,
        WordedDifference,
        WouldDiffer,
        report_of,
        summary_of,
        worded_differences,
    )
    from .repair.bulk import BULK_RULES, BulkAction
    from .repair.repairs import Arrived
    from .runtime import Runtime
    from .settings import (
        DEFAULT_BASE_URL,
        DEFAULT_MAX_RUNS,
        DEFAULT_MAX_STEPS,
        DEFAULT_REHEARSED_RUNS,
        Settings,
    )
    from .triggers.context import TriggerContext
    from .upkeep.erasing.ledger import ErasedRun
    from .upkeep.erasing.request import Erasure, Incomplete
    from .upkeep.pruning import ObjectsLeft, Retention
    from .vault.credentials import Label
    from .vault.links import Signer, steps_of
    from .vault.sealing import KeyNeeded
    from .vault.tokens import ListedToken, Role, api_token
    from .virtual_time import SteppedRuntime, VirtualClock
    from .watcher import Listener, watch_until
else:
    _NAMES = {
        ".conflicts": ["retry_conflicts"],
        ".deploy.apply": ["Accepted", "CannotRun", "Report"],
        ".deploy.changes": ["changes_between"],
        ".deploy.history": ["HistoryEntry"],
        ".deploy.plan": ["Choices", "SourceFile"],
        ".deploy.status": ["Deployed"],
        ".drafts": ["Draft"],
        ".following": ["Follower"],
        ".n8n.comparing.comparison": ["ExecutionFilter"],
        ".n8n.comparing.report": ["ComparisonReport"],
        ".n8n.importing.findings": ["Finding"],
        ".n8n.old_links": ["old_links"],
        ".n8n.source": ["Execution", "N8nSource", "open_source"],
        ".n8n.api": ["N8nApi", "N8nOutage"],
        ".n8n.sync": ["SyncChoices", "Synced"],
        ".plans": ["Plan", "lacks", "make_plan"],
        ".rehearse.differences": ["Difference", "Rehearsed"],
        ".rehearse.report": [
            "RehearsalSummary",
            "WordedDifference",
            "WouldDiffer",
            "worded_differences",
            "report_of",
            "summary_of",
        ],
        ".repair.bulk": ["BULK_RULES", "BulkAction"],
        ".repair.repairs": ["Arrived"],
        ".runtime": ["Runtime"],
        ".settings": [
            "DEFAULT_BASE_URL",
            "DEFAULT_MAX_RUNS",
            "DEFAULT_MAX_STEPS",
            "DEFAULT_REHEARSED_RUNS",
            "Settings",
        ],
        ".triggers.context": ["TriggerContext"],
        ".upkeep.erasing.ledger": ["ErasedRun"],
        ".upkeep.erasing.request": ["Erasure", "Incomplete"],
        ".upkeep.pruning": ["ObjectsLeft", "Retention"],
        ".vault.credentials": ["Label"],
        ".vault.links": ["Signer", "steps_of"],
        ".vault.sealing": ["KeyNeeded"],
        ".vault.tokens": ["ListedToken", "Role", "api_token"],
        ".virtual_time": ["SteppedRuntime", "VirtualClock"],
        ".watcher": ["Listener", "watch_until"],
    }

    def __getattr__(name):
        for module, names in _NAMES.items():
            if name in names:
                return getattr(import_module(module, __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
