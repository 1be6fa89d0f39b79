"""`credentials`. No command prints a credential's fields."""

import secrets
import sys
from collections import Counter

import click
import msgspec
from msgspec import Struct

from ...engine.errors import Refusal, errors_about
from ...nodes.ai.vendors import VENDORS
from ...nodes.hosted.index import credential_type
from ...nodes.http.authentication import SCHEMES
from ...nodes.program import Program
from ...nodes.sdk.json_input import parse_json
from ...nodes.sdk.values import JsonObject, is_array, is_object
from ...scheduler import Label, Runtime, Settings
from ..inputs import read_bytes, workflows_in
from ..options import command_line, common
from ..settings import in_runtime, operate, read_from, with_key_file
from ..terminal import note, print_list, print_outcome
from .sign_in import login, test_credential


class Exported(Struct):
    id: str | int
    name: str
    type: str
    data: JsonObject | str


@click.group()
def credentials() -> None:
    """Keep the passwords, keys and tokens that nodes use.

    They are encrypted with the key file. CREDENTIAL is an id or a name.
    """


@credentials.command("import")
@click.argument("file")
@with_key_file
def import_credentials(file: str, settings: Settings, as_json: bool) -> None:
    """Import the output of `n8n export:credentials --all --decrypted`.

    FILE may be - for standard input. A credential replaces any that has its id.
    """
    with errors_about(file):
        found = _exported(parse_json(read_bytes(file)))
    in_runtime(settings, "create", lambda runtime: runtime.credentials.put(found))
    print_outcome(as_json, list(found), *(f"Imported the {label}" for label in found))


def _exported(document: object) -> dict[Label, JsonObject]:
    with errors_about("it is not an export of credentials", msgspec.ValidationError):
        entries = msgspec.convert(document if is_array(document) else [document], list[Exported])
    if not entries:
        raise Refusal("it holds no credentials")
    uses = Counter(str(entry.id) for entry in entries)
    found: dict[Label, JsonObject] = {}
    for entry in entries:
        label = Label(str(entry.id), entry.name, entry.type)
        if isinstance(entry.data, str):
            raise Refusal(
                f"the {label} is still encrypted with n8n's key. Export it again with "
                "`n8n export:credentials --all --decrypted`"
            )
        if not label.id or uses[label.id] > 1:
            raise Refusal(f"the {label} needs an id of its own")
        found[label] = entry.data
    return found


_TYPES_HELP = "\b\nThe types, and the fields that each needs:\n" + "\n".join(
    f"  {kind:25}{' '.join(scheme.fields)}" for kind, scheme in SCHEMES.items()
)

_AI_TYPES = (*(vendor.credential_type for vendor in VENDORS), "postgres")
_AI_HELP = f"The AI nodes also take: {', '.join(_AI_TYPES)}."


@credentials.command("set", epilog=f"{_TYPES_HELP}\n\n{_AI_HELP}")
@click.argument("name")
@click.argument("fields", nargs=-1, metavar="[FIELD[=VALUE]]...")
@click.option("--type", "kind", help="n8n's name for its type, such as httpHeaderAuth.")
@click.option("--id", "chosen_id", help="The id that workflows know it by. By default, a new one.")
@click.option("--from", "source", metavar="FILE", help="A JSON object of fields. - is stdin.")
@with_key_file
def set_credential(
    name: str,
    fields: tuple[str, ...],
    kind: str | None,
    chosen_id: str | None,
    source: str | None,
    settings: Settings,
    as_json: bool,
) -> None:
    """Add a credential, or change some of its fields.

    A FIELD with no value is asked for without being shown, or read from a line of standard input.
    Give secrets that way or with --from: other users can see a command's arguments.

    \b
    stepfold credentials set Shop --type httpHeaderAuth name=X-Api-Key value
    """
    if not (name := click.format_filename(name)):
        raise Refusal("a credential needs a name")
    existing = read_from(settings, lambda r: r.credentials.to_change(name, kind, chosen_id), None)
    if existing is None and not kind:
        raise Refusal(f"there is no credential {name!r} yet: give its --type")
    label = existing or Label(chosen_id or secrets.token_hex(8), name, kind or "")
    given = (_fields_in(source) if source else {}) | dict(map(_field, fields))
    _check_fields(label.type, given, is_new=existing is None)

    async def work(runtime: Runtime) -> None:
        keyring = runtime.credentials
        await (keyring.update(label, given) if existing else keyring.put({label: given}))

    in_runtime(settings, "create", work)
    print_outcome(as_json, label, f"{'Changed' if existing else 'Added'} the {label}")
    if not (existing or chosen_id or as_json):
        command = command_line(settings.db, "credentials", "bind", label.id, "WORKFLOW.json")
        note(f"To use it: {command}")


def _check_fields(kind: str, given: JsonObject, is_new: bool) -> None:
    needed = SCHEMES[kind].fields if kind in SCHEMES else ()
    if is_new and (missing := [field for field in needed if field not in given]):
        raise Refusal(f"a credential of the type {kind} also needs: {', '.join(missing)}")
    if not given:
        raise Refusal("name the fields to set, or give them with --from")
    if is_new and not needed and kind not in _AI_TYPES and credential_type(kind) is None:
        note(f"The type {kind} is neither in --help nor in an installed package", "yellow")


def _fields_in(path: str) -> JsonObject:
    with errors_about(path):
        if not is_object(fields := parse_json(read_bytes(path))):
            raise Refusal("it is not a JSON object")
    return fields


def _field(argument: str) -> tuple[str, str]:
    field, has_value, value = click.format_filename(argument).partition("=")
    if not has_value and sys.stdin.isatty():
        value = click.prompt(field, hide_input=True, err=True)
    elif not has_value and not (value := sys.stdin.readline().rstrip("\r\n")):
        raise Refusal("standard input has no line for a field that was given without a value")
    # A leading = marks an expression, and is dropped. Doubling it keeps a password whole.
    return field, f"={value}" if value.startswith("=") and "{{" not in value else value


@credentials.command()
@click.argument("credential")
@click.argument("file")
@click.option(
    "--node",
    "node_name",
    metavar="NODE",
    help="The node, if several ask for different credentials.",
)
@click.option("--undo", is_flag=True, help="Remove the binding.")
@common
def bind(
    credential: str, file: str, node_name: str | None, undo: bool, db: str, as_json: bool
) -> None:
    """Give a credential to the nodes of a workflow file.

    They get CREDENTIAL in place of the one of its type that they ask for in FILE.
    The binding holds for any workflow that asks for the same id, name and type.
    """
    with errors_about(file):
        programs = [Program(each.workflow) for each in workflows_in(file)]

    async def work(runtime: Runtime) -> tuple[Label, Label]:
        given = runtime.credentials.named(credential)
        with errors_about(file):
            wanted = runtime.credentials.asked_for(programs, given.type, node_name)
        await runtime.credentials.bind(wanted, given, undo=undo)
        return wanted, given

    wanted, given = operate(Settings(db), work)
    words = f"Nodes that ask for the {wanted} {'no longer' if undo else 'now'} get {given.name!r}"
    print_outcome(as_json, {"credential": given, "unbound" if undo else "bound": wanted}, words)


@credentials.command("list")
@common
def list_credentials(db: str, as_json: bool) -> None:
    """List the credentials, and what each is bound to."""
    found = read_from(Settings(db), lambda r: list(r.credentials.bindings().items()), [])
    listed = [msgspec.structs.asdict(each) | {"boundTo": wanted} for each, wanted in found]
    rows = [(e.id, e.name, e.type, ", ".join(w.name for w in wanted)) for e, wanted in found]
    if_none = "There are no credentials. Add them with `stepfold credentials import` or `set`"
    print_list(as_json, listed, ("ID", "NAME", "TYPE", "ALSO GIVEN FOR"), rows, if_none)


@credentials.command()
@click.argument("credential")
@common
def delete(credential: str, db: str, as_json: bool) -> None:
    """Remove a credential and its bindings."""
    label = operate(Settings(db), lambda r: r.credentials.delete(credential))
    print_outcome(as_json, {"deleted": label}, f"Deleted the {label}")


credentials.add_command(login)
credentials.add_command(test_credential)
