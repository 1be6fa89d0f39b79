"""The names of a workflow's settings. A misspelt one would otherwise be ignored in silence."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

OWN_SETTINGS = ("maxConcurrentRuns", "maxParallel", "missedTicks", "holdCallsInDoubt")
"""Those that n8n lacks."""

_READ = (
    *OWN_SETTINGS,
    *("callerIds", "callerPolicy", "errorWorkflow", "executionOrder", "executionTimeout"),
    *("saveDataErrorExecution", "saveDataSuccessExecution", "timezone"),
)

_ONLY_FOR_N8N = (
    *("availableInMCP", "binaryMode", "credentialResolverId", "customTelemetryTags", "engineType"),
    *("redactionPolicy", "saveExecutionProgress", "saveManualExecutions"),
    *("timeSavedMode", "timeSavedPerExecution"),
)


def notices_of_unknown(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if name not in _READ and name not in _ONLY_FOR_N8N:
            yield f"the setting {name!r} is unknown, and has no effect{_hint(name)}"


def _hint(name: str) -> str:
    """A name that is part of a known one, whatever its case, most likely means that one."""
    part = name.lower().replace("_", "").replace("-", "")
    holding = [each for each in _READ if part in each.lower()]
    similar = holding if len(holding) == 1 else get_close_matches(name, _READ, n=1)
    return f". The right name may be {similar[0]!r}" if similar else ""
