"""`static`."""

import click

from ...engine.errors import Refusal, errors_about
from ...nodes.sdk.values import JsonObject, Value, is_object
from ...scheduler import Runtime, Settings
from ..inputs import given_json, one_workflow
from ..options import choose_option, formerly
from ..settings import operate, with_key_file
from ..terminal import note, print_json, print_outcome

_node_option = click.option("--node", metavar="NODE", help="That node's own static data.")


@click.group()
def static() -> None:
    """Show and set what a workflow keeps between its runs.

    This is n8n's static data: what code reaches with $getWorkflowStaticData, and the cursors of
    polling triggers. WORKFLOW is an id or a name.
    """


@static.command()
@click.argument("workflow")
@_node_option
@with_key_file
def show(workflow: str, node: str | None, settings: Settings, as_json: bool) -> None:
    """Print a workflow's static data as JSON, in the shape that its file has."""

    async def work(runtime: Runtime) -> Value:
        return runtime.static_data.get(runtime.static_data.workflow_id(workflow), node)

    found = operate(settings, work)
    print_json(found) if found or as_json else note("There is no static data.")


@static.command("set")
@click.argument("workflow")
@click.argument("given", metavar="DATA")
@_node_option
@with_key_file
def set_part(
    workflow: str, given: str, node: str | None, settings: Settings, as_json: bool
) -> None:
    """Replace the global static data, or one node's, with an object.

    DATA is JSON, @FILE, or - for standard input. {} clears it. A server that is running uses the
    new data from its next step.
    """
    value = given_json("DATA", "@-" if given == "-" else given, _an_object)

    async def work(runtime: Runtime) -> tuple[str, str]:
        workflow_id = runtime.static_data.workflow_id(workflow)
        part = runtime.static_data.part_name(workflow_id, node)
        await runtime.static_data.replace(workflow_id, {part: value})
        return workflow_id, part

    workflow_id, part = operate(settings, work)
    _report(workflow_id, [part], as_json)


@static.command("import", context_settings=formerly(workflow="choose"))
@click.argument("file")
@choose_option
@with_key_file
def import_(file: str, name: str | None, settings: Settings, as_json: bool) -> None:
    """Replace a workflow's static data with what its file has.

    FILE is a workflow as n8n exports it. The parts for which it has nothing stay as they are.
    """
    with errors_about(file):
        export = one_workflow(file, name)
        parts = {part: value for part, value in export.static_data.items() if value}
        if not parts:
            raise Refusal("it has no static data")
    operate(settings, lambda r: r.static_data.replace(export.workflow.id, parts, is_from_file=True))
    _report(export.workflow.id, list(parts), as_json)


def _an_object(value: Value) -> JsonObject:
    if not is_object(value):
        raise Refusal("it must be a JSON object")
    return value


def _report(workflow_id: str, parts: list[str], as_json: bool) -> None:
    words = f"Set the static data of {workflow_id}: {', '.join(parts)}"
    print_outcome(as_json, {"workflow": workflow_id, "set": parts}, words)
