"""Puts one run through every check that needs nothing but the run."""

from collections.abc import Iterator, Mapping

import msgspec

from ...engine.events import Entry, RunForked
from ...engine.state import RunState
from ...store.log_format import digest_of
from .chain import read_chain
from .data import DataCheck
from .decisions import decide_again
from .evidence import Evidence, Fault, Unsound, Verification
from .workflows import version_of


def examine(evidence: Evidence) -> tuple[Verification, RunState | None]:
    """With the fold of the log, if that is sound."""
    verdict = Verification(evidence.identity.id, is_erased=not evidence.identity.salt)
    entries = read_chain(evidence, verdict)
    state = None
    if entries and not verdict.faults:  # past a break in the chain, all else would follow from it
        try:
            state = decide_again(evidence, entries)
            verdict.faults += _misnamed(evidence, entries, state)
            verdict.faults += _unaccounted(evidence, state)
        except Unsound as unsound:
            verdict.faults.append(unsound.fault)
    DataCheck(evidence, verdict).check(entries)
    return verdict, state


def unlike_the_log(listed: object, logged: Mapping[str, object]) -> Iterator[Fault]:
    """`listed` is a part of the run's row in the run list."""
    for field, real in logged.items():
        if (cached := getattr(listed, field)) != real:
            yield Fault("run list", f"the run list has {field} {cached!r}, and the log {real!r}")


def _unaccounted(evidence: Evidence, state: RunState) -> Iterator[Fault]:
    """A run's salt, without which its data cannot be checked, goes only with an erasure."""
    has_salt = evidence.identity.salt
    may_be_unlogged = state.finished and not evidence.logs_erasures
    if has_salt and state.erased:
        yield Fault("payload", "the log says that its data was erased, yet it has its salt")
    elif not (has_salt or state.erased or may_be_unlogged):
        yield Fault("payload", "its data has been deleted, and the log has no erasure")


def _misnamed(evidence: Evidence, entries: list[Entry], state: RunState) -> Iterator[Fault]:
    workflow = version_of(evidence, state.start.workflow, entries[0])
    origins = [each.event.origin for each in entries if isinstance(each.event, RunForked)]
    logged = {
        "workflow": workflow.id,
        "workflow_name": workflow.name,
        "parent": state.parent and state.parent.run,
        "origin": origins[-1] if origins else None,
    }
    identity = evidence.identity
    if not origins:
        logged["mode"] = state.start.mode
    yield from unlike_the_log(identity, logged)
    key = identity.key
    if key is not None and digest_of(identity.salt, msgspec.json.encode(key)) != state.start.key:
        yield Fault("run list", f"the run list has the key {key!r}, and the log another")
