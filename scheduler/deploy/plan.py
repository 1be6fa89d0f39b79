"""Reads the workflows that are to be deployed, and finds what stands in their way."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import Any, cast

import msgspec
from msgspec import Struct, structs

from ...engine.errors import Refusal, errors_about
from ...engine.workflow import NodeName
from ...nodes.builtin.triggers.scheduled import Scheduled
from ...nodes.builtin.triggers.timetable import Missed, Timetable
from ...nodes.loading.published_version import draft_left_out, version_id
from ...nodes.loading.workflow_file import WorkflowFile, documents_in, read_workflow
from ...nodes.program import Program
from ...nodes.sdk.errors import NodeError, UnsupportedError
from ...nodes.sdk.time_zones import default_zone
from ...nodes.sdk.values import JsonObject, is_object
from ...store.log_format import encode_workflow
from ...store.sticky_notes import notes_of
from ..plans import Deployment, Plan
from ..services import Services
from ..triggers.context import TriggerContext
from .history import HistoryEntry
from .status import routes_of

_PATH_PARAMETER = re.compile(r"/:[^/]*")


class SourceFile(Struct, frozen=True):
    """A file with one workflow or many."""

    name: str
    """Without its folder and ending, it is the id of a workflow that has no id and no name."""
    data: bytes


class Choices(Struct, frozen=True, rename="camel"):
    activate: bool = False
    """Even where the file says `active: false`."""
    max_concurrent_runs: int | None = None
    missed_ticks: Missed | None = None
    skip_unsupported: bool = False
    dry_run: bool = False
    max_parallel: int | None = None
    rehearse: bool = False
    """Only if none of their latest runs would be different."""


class Candidate(Struct, frozen=True, dict=True):
    source: str
    file: WorkflowFile
    program: Program
    timezone: str
    timetables: dict[NodeName, Timetable]
    version_id: str | None = None
    draft_left_out: str | None = None
    restores: int | None = None
    """The number of the version, if it is one from the workflow's history."""
    replaces: Deployment | None = None
    """For `deploy_each`: what was deployed when it was chosen."""

    @property
    def id(self) -> str:
        return self.program.workflow.id

    @cached_property
    def encoded(self) -> tuple[str, bytes]:
        """The workflow's hash and body."""
        return encode_workflow(self.program.workflow)


class Unsupported(Struct, frozen=True):
    source: str
    workflow: str
    problem: str

    def __str__(self) -> str:
        return f"{self.source} ({self.workflow}): {self.problem}"


async def read_candidates(
    services: Services, sources: Sequence[SourceFile], choices: Choices
) -> tuple[list[Candidate], list[Unsupported]]:
    candidates: list[Candidate] = []
    unsupported: list[Unsupported] = []
    for source in sources:
        with errors_about(source.name):
            documents = documents_in(source.data, PurePath(source.name).stem)
        for document, name in documents:
            try:
                chosen = _with_choices(document, choices)
                candidates.append(await read_candidate(services, source.name, chosen, name))
            except Refusal as refusal:
                label = document.get("name") or document.get("id") or name
                unsupported.append(Unsupported(source.name, str(label), str(refusal)))
    return candidates, unsupported


def clashes(candidates: Sequence[Candidate], staying: Iterable[Program]) -> Iterator[str]:
    """Two claims to one id or one address. `staying` are the deployed ones not being replaced."""
    sources: dict[str, str] = {}
    for each in candidates:
        if each.id in sources:
            yield f"{sources[each.id]} and {each.source} both have a workflow {each.id!r}"
        sources[each.id] = each.source

    claimants = [(f"the deployed workflow {each.workflow.id!r}", each) for each in staying]
    claimants += [(f"{each.source} ({each.id})", each.program) for each in candidates]
    claims: dict[tuple[str, str], str] = {}
    for claimant, program in claimants:
        for node, route in routes_of(program):
            claim = f"node {node!r} of {claimant}"
            first = claims.setdefault((route.method, _PATH_PARAMETER.sub("/:", route.path)), claim)
            if first != claim:
                yield f"{first} and {claim} both listen at {route.method} {route.path}"


def _with_choices(document: JsonObject, choices: Choices) -> JsonObject:
    chosen = {
        "maxConcurrentRuns": choices.max_concurrent_runs,
        "maxParallel": choices.max_parallel,
        "missedTicks": choices.missed_ticks,
    }
    settings: Any = document.get("settings") or {}
    if is_object(settings):  # if not, reading the workflow says so
        settings = settings | {key: value for key, value in chosen.items() if value is not None}
    return document | {"settings": settings} | ({"active": True} if choices.activate else {})


async def read_candidate(
    services: Services, source: str, document: JsonObject, name: str, zone: str | None = None
) -> Candidate:
    """`zone` is for a workflow that names none, in place of this process's."""
    file = read_workflow(document, name)
    timezone = file.workflow.timezone or zone or default_zone()
    return structs.replace(
        await _checked(services, source, file, timezone),
        version_id=version_id(document),
        draft_left_out=draft_left_out(document),
    )


async def stored_candidate(
    services: Services, stored: Deployment | HistoryEntry, *, is_active: bool
) -> Candidate:
    """A version that has been deployed before. Its workflow is stored again for each state of
    activation, because a run reads `$workflow.active` from there."""
    workflow = structs.replace(services.program(stored.hash).workflow, active=is_active)
    file = WorkflowFile(workflow, notes=notes_of(services.store, stored.hash))
    source = f"version {stored.version}"
    with errors_about(f"{source} of {workflow.id!r}"):
        if is_active or isinstance(stored, HistoryEntry):
            candidate = await _checked(services, source, file, stored.timezone)
        else:  # even a workflow that this process could not run can be turned off
            candidate = Candidate(source, file, Program(workflow), stored.timezone, {})
    return structs.replace(candidate, version_id=stored.version_id, restores=stored.version)


async def _checked(services: Services, source: str, file: WorkflowFile, timezone: str) -> Candidate:
    workflow, program = file.workflow, Program(file.workflow)
    if problems := program.problems(program.reachable_nodes(), listening=workflow.active):
        raise Refusal("; ".join(problems))
    try:
        missed = msgspec.convert(workflow.settings.get("missedTicks"), Missed | None)
    except msgspec.ValidationError:
        raise Refusal("settings.missedTicks must be one, all or none") from None

    timetables: dict[NodeName, Timetable] = {}
    for node in program.triggers() if workflow.active else ():
        if isinstance(trigger := program.behaviour(node.name), Scheduled):
            host = TriggerContext.of(services, Plan(program, node.name, timezone))
            with errors_about(f"node {node.name!r}", NodeError, UnsupportedError):
                own = await cast(Scheduled[Any], trigger).timetable(host.context(node.name))
            timetables[node.name] = structs.replace(own, missed=missed or own.missed)
    return Candidate(source, file, program, timezone, timetables)
