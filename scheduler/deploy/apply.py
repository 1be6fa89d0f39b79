"""Works out the one commit that deploys some workflows, and the report on it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from ...engine.data import Millis
from ...engine.errors import Refusal
from ...engine.workflow import NodeName
from ...nodes.builtin.triggers import ERROR_TRIGGER
from ...nodes.builtin.triggers.connected import Connected
from ...nodes.program import Program
from ...store.rows import Write
from ...store.sticky_notes import noting
from ..drive.on_finish import error_workflow_of
from ..plans import DEPLOYED, Deployment, lacks
from ..rehearse.differences import Rehearsed
from ..services import Services
from ..shared.state import SharedState
from ..shared.static_data import StaticDataDecision, take_from_export
from ..triggers.cursors import Cursor, live_cursors, read_cursor
from ..triggers.records import TriggerId
from .changes import changes_between
from .history import DRAFTS_LEFT_OUT, History, HistoryEntry
from .plan import Candidate, Unsupported, clashes
from .status import Deployed, cursors_by_workflow, describe


class Accepted(Deployed, frozen=True):
    source: str
    needs: list[str]
    """What the operator must still supply: credentials, permissions, other workflows."""
    static_data: list[StaticDataDecision]
    notice: str | None
    """Which version was taken, if the file has a draft."""
    replaced: int | None
    """The version that was deployed until now. It equals `version` if nothing has changed."""
    was_active: bool | None
    changes: list[str]


class Report(Struct, frozen=True):
    workflows: list[Accepted]
    skipped: list[Unsupported]
    runs: list[Rehearsed] = []
    """Those against which they were rehearsed first."""


class CannotRun(Refusal):
    """Deploying would go ahead without these, if `Choices.skip_unsupported` were set."""

    def __init__(self, unsupported: list[Unsupported], supported: int) -> None:
        super().__init__("; ".join(map(str, unsupported)))
        self.unsupported = unsupported
        self.supported = supported


def prepare(
    services: Services, candidates: Sequence[Candidate], by: str
) -> tuple[Write, list[Accepted]]:
    store, deployments, now = services.store, services.deployments, services.clock.now()
    deployments.refresh()
    coming = {each.id: each for each in candidates}
    staying = [each.hash for name, each in deployments.by_id.items() if name not in coming]
    if found := list(clashes(candidates, map(services.program, staying))):
        raise Refusal("; ".join(found))

    write = Write(workflows=dict(each.encoded for each in candidates))
    accepted: list[Accepted] = []
    records: dict[str, Deployment] = {}
    ticking = cursors_by_workflow(live_cursors(store))
    for each in candidates:
        history = History(services, each.id)
        before = history.deployment
        changes = changes_from(services, history.entries[-1], each) if history.entries else []
        records[each.id] = _record(history, each, changes, by, now)
        write.changes += history.changes()
        write.changes += noting(store, each.encoded[0], each.file.notes)
        if each.draft_left_out:
            write.changes.append(DRAFTS_LEFT_OUT.put(each.id, each.draft_left_out))
        cursors: list[Cursor] = []
        for node, timetable in each.timetables.items():
            stored, version = read_cursor(store, TriggerId(each.id, node))
            cursors.append(cursor := stored.set_to(timetable, each.timezone, now))
            write.changes.append(cursor.saving(version))
        dropped = (old for old in ticking.get(each.id, ()) if old.node not in each.timetables)
        write.changes += [old.turning_off() for old in dropped]
        shared, is_deployed = SharedState(store, each.id), each.id in deployments.by_id
        decisions = take_from_export(shared, each.file.static_data, is_deployed=is_deployed)
        write.changes += shared.changes()

        described = describe(services, each.program, records[each.id], cursors)
        needs = list(_needs(services, each, coming))
        accepted.append(
            Accepted(
                **structs.asdict(described),
                source=each.source,
                needs=needs,
                static_data=decisions,
                notice=each.file.notice,
                replaced=before and before.version,
                was_active=before and before.is_active,
                changes=changes,
            )
        )
    write.changes += deployments.changes(DEPLOYED, records)
    return write, accepted


def changes_from(
    services: Services, stored: Deployment | HistoryEntry, candidate: Candidate
) -> list[str]:
    """If there are none, the candidate is that version."""
    old, new = services.program(stored.hash).workflow, candidate.program.workflow
    changes = changes_between(old, new)
    if stored.timezone != candidate.timezone and old.timezone == new.timezone:
        changes.append(f"changed the time zone from {stored.timezone} to {candidate.timezone}")
    return changes


def _record(
    history: History, candidate: Candidate, changes: list[str], by: str, now: Millis
) -> Deployment:
    """The candidate's deployment. Whatever is new about it is added to the history."""
    before, is_active = history.deployment, candidate.program.workflow.active
    connected = tuple(_connected(candidate.program)) if is_active else ()
    version, version_id = candidate.restores or len(history.versions) + 1, candidate.version_id
    if before and not changes and not candidate.restores:
        version, version_id = before.version, before.version_id
    after = Deployment(
        candidate.encoded[0], is_active, candidate.timezone, now, connected, version, version_id
    )
    if before is None or before.version != version:
        if candidate.restores:
            history.add("rolled back", after, by, changes=changes)
        else:
            history.add("deployed", after, by, candidate.source, changes)
    if before and before.is_active != is_active:
        history.add("activated" if is_active else "deactivated", after, by)
    return after


def _connected(program: Program) -> Iterator[NodeName]:
    names = (node.name for node in program.triggers())
    return (name for name in names if isinstance(program.behaviour(name), Connected))


def _needs(services: Services, candidate: Candidate, coming: dict[str, Candidate]) -> Iterator[str]:
    program = candidate.program
    nodes, is_active = program.reachable_nodes(), program.workflow.active
    for lack in lacks(program, nodes, services.store, services.permissions, listening=is_active):
        if not (lack.need.kind == "workflow" and lack.need.name in coming):
            yield str(lack)
    if (named := error_workflow_of(program)) is None:
        return
    handler = coming[named].program if named in coming else services.deployments.program(named)
    if handler is None:
        yield f"its error workflow {named!r} is not deployed. Add it with `stepfold deploy`"
    elif not any(node.type == ERROR_TRIGGER for node in handler.triggers()):
        yield f"its error workflow {named!r} has no Error Trigger"
