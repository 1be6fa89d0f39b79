"""Which stored workflows are still needed, in SQL that SQLite and PostgreSQL both take.

A workflow can hold customers' data: an expression may have written it into an inline sub-workflow.
So one that came with a run goes with its last run. While only erased runs are left of it, an
outline stands in for it, which has all that their logs need and none of the nodes' parameters.

A workflow that is stored by itself has been deployed, or a run is being moved to it. Any process
may count on it without storing it again, so it is kept for good.
"""

from collections.abc import Callable
from typing import Any

from msgspec import structs

from ..engine.workflow import Workflow
from .log_format import DIGEST_LENGTH, decode_workflow, encode_workflow
from .rows import Change, Write
from .sticky_notes import STICKY_NOTES
from .tables import OUTLINE

Execute = Callable[..., list[Any]]
"""Gives the rows of a statement, in which each `?` stands for one of the further arguments."""

KEPT = "kept workflows"
"""The scope of the records, by hash, of the workflows that are kept for good."""

NAMES_A_WORKFLOW = "type in ('RunStarted', 'WorkflowChanged')"
NAMED_WORKFLOW = f"substr(events.body, 14, {DIGEST_LENGTH})"
"""The body of both those events begins with `{"workflow":"`."""

_USES = f"{NAMES_A_WORKFLOW} and {NAMED_WORKFLOW} = substr(workflows.hash, 1, {DIGEST_LENGTH})"
_IS_USED = f"exists (select 1 from events where {_USES})"
_NEEDLESS = f"""select hash, {_IS_USED} from workflows
    where hash not in (select name from records where scope = '{KEPT}')
    and case when length(hash) > {DIGEST_LENGTH} then not {_IS_USED} else not exists (
        select 1 from events where {_USES}
        and (select length(salt) from runs where id = events.run) > 0
    ) end"""


def with_marks(write: Write) -> Write:
    """The write, with a record for each workflow that is to be kept for good."""
    if write.appends or not write.workflows:
        return write
    marks = [Change(KEPT, name, b"") for name in write.workflows]
    return structs.replace(write, changes=[*write.changes, *marks])


def outline_of(workflow: Workflow) -> bytes:
    nodes = {name: structs.replace(node, parameters={}) for name, node in workflow.nodes.items()}
    return encode_workflow(structs.replace(workflow, nodes=nodes))[1]


def needless(execute: Execute) -> list[str]:
    return [name for name, _ in execute(_NEEDLESS)]


def drop_if_needless(execute: Execute, name: str) -> None:
    """Call it in a transaction beside which no other can store a workflow."""
    for _, is_used in execute(f"{_NEEDLESS} and hash = ?", name):
        if is_used:
            ((body,),) = execute("select body from workflows where hash = ?", name)
            adding = "insert into workflows values (?, ?) on conflict do nothing"
            execute(adding, name + OUTLINE, outline_of(decode_workflow(body)))
        execute("delete from workflows where hash = ?", name)
        execute("delete from records where scope = ? and name = ?", STICKY_NOTES.scope, name)
