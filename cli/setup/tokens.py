"""`token`."""

from contextlib import nullcontext
from pathlib import Path
from typing import get_args

import click
import msgspec
from click.core import ParameterSource

from ...audit.phrases import clock_time
from ...nodes.sdk.moments import iso
from ...scheduler import ListedToken, Role, Runtime, Settings, api_token
from ...store.location import is_url
from ..options import common, operator
from ..settings import key_file_option, operate, read_from, token_option
from ..terminal import note, print_json, print_list, print_outcome, say


@click.group("token", invoke_without_command=True)
@token_option
@key_file_option
@common
@click.pass_context
def tokens(
    context: click.Context, token: str | None, key_file: Path | None, db: str, as_json: bool
) -> None:
    """Print the server's own token, or manage those that have a name and a role.

    A token opens the API, the metrics and the console. The server's own has the role admin.
    """
    if command := context.invoked_subcommand:
        if ParameterSource.COMMANDLINE in map(context.get_parameter_source, context.params):
            raise click.UsageError(f"Give the options after `{command}`.")
        return
    settings = Settings(db, key_file, token=token)
    is_key_new = token is None and not settings.key_path.exists()
    with Runtime.open(settings, "write") if token is None and is_url(db) else nullcontext():
        token = api_token(settings)  # opening the database has checked that the key is its own
    if is_key_new:
        note(f"There was no key file, so this token is from a new one: {settings.key_path}")
    print_json({"token": token}) if as_json else say(token)


@tokens.command("create")
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(get_args(Role)),
    required=True,
    help="read only reads. operate also starts and repairs runs. admin also deploys and erases.",
)
@common
def create_token(name: str, role: Role, db: str, as_json: bool) -> None:
    """Make a token for a person or a program, and print it. The log names it in each deed."""
    token = operate(Settings(db), lambda r: r.tokens.create(name, role, operator()), "create")
    print_json({"token": token}) if as_json else say(token)
    note("Copy the token now. Only its hash is stored, so it cannot be shown again.")


@tokens.command("list")
@common
def list_tokens(db: str, as_json: bool) -> None:
    """List the names and roles of the tokens."""
    found = read_from(Settings(db), lambda runtime: runtime.tokens.all(), list[ListedToken]())
    listed = [msgspec.to_builtins(each) | {"createdAt": iso(each.created_at)} for each in found]
    rows = [
        (each.name, each.role + " (held)" * each.held, clock_time(each.created_at), each.created_by)
        for each in found
    ]
    print_list(as_json, listed, ("NAME", "ROLE", "CREATED", "BY"), rows)


@tokens.command("revoke")
@click.argument("name")
@common
def revoke_token(name: str, db: str, as_json: bool) -> None:
    """End a token. Every server refuses it from its next request on."""
    operate(Settings(db), lambda r: r.tokens.revoke(name))
    print_outcome(as_json, {"revoked": name}, f"Revoked the token {name}")


@tokens.command("release")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--all", "is_all", is_flag=True, help="Every token that is held.")
@common
def release_tokens(names: tuple[str, ...], is_all: bool, db: str, as_json: bool) -> None:
    """Let tokens work again after a restore.

    A backup holds its tokens, since it cannot know which were revoked after it was made. Revoke
    those again, and release the others.
    """
    if bool(names) == is_all:
        raise click.UsageError("Give NAME or --all.")

    async def release(runtime: Runtime) -> list[str]:
        chosen = [*names] or [each.name for each in runtime.tokens.all() if each.held]
        await runtime.tokens.release(chosen)
        return chosen

    released = operate(Settings(db), release)
    words = f"Released: {', '.join(released)}" if released else "No token is held."
    print_outcome(as_json, {"released": released}, words)
