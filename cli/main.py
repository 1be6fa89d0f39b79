"""The `stepfold` command. A command's module is imported only when it is used, to start quickly."""

import gc
import sys
from pkgutil import resolve_name
from typing import Any

import click

from ..engine.errors import Refusal
from ..store.interface import StoreError
from .terminal import EXIT_BAD_INPUT, note, open_output

COMMANDS: dict[str, dict[str, str]] = {
    "Run workflows": {
        "run": "running.run:run",
        "resume": "running.run:resume",
        "signal": "running.signal:signal",
        "serve": "running.serve:serve",
        "worker": "running.worker:worker",
        "check": "running.check:check",
    },
    "Deploy them": {
        "rehearse": "running.rehearse:rehearse",
        "deploy": "running.deploy:deploy",
        "undeploy": "running.deploy:undeploy",
        "workflows": "running.deploy:workflows",
        "versions": "running.versions:versions",
        "rollback": "running.versions:rollback",
        "activate": "running.versions:activate",
        "deactivate": "running.versions:deactivate",
    },
    "Read their history": {
        "runs": "history.runs:runs",
        "show": "history.show:show",
        "history": "history.show:history",
        "replay": "history.show:replay",
        "inspect": "history.inspector:inspect",
        "why": "history.explain:why",
        "diff": "history.explain:diff",
        "verify": "history.explain:verify",
        "export": "history.archive:export",
        "import": "history.archive:import_",
    },
    "Repair": {
        "retry": "repair.fork:retry",
        "fork": "repair.fork:fork",
        "cancel": "repair.control:cancel",
        "pause": "repair.control:pause",
        "unpause": "repair.control:unpause",
        "release": "repair.control:release",
        "move": "repair.control:move",
    },
    "Move from n8n": {
        "n8n": "n8n.group:n8n",
    },
    "Keep the database": {
        "prune": "upkeep:prune",
        "erase": "erase:erase",
        "erasures": "erase:erasures",
        "backup": "upkeep:backup",
        "migrate": "upkeep:migrate",
        "bucket": "setup.bucket:bucket",
    },
    "Set up": {
        "credentials": "setup.credentials:credentials",
        "token": "setup.tokens:tokens",
        "vars": "setup.variables:variables",
        "static": "setup.static_data:static",
        "tables": "setup.tables:tables",
        "nodes": "setup.nodes:nodes",
        "modules": "setup.modules:modules",
    },
}
_MODULES = {name: place for section in COMMANDS.values() for name, place in section.items()}

YOUNG_OBJECTS = 50_000
"""With Python's 700, the garbage collector sweeps every run and list of items again and again."""


class Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        open_output()
        return super().main(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = args[0].partition("=")[0] if args else None
        if first in ("--db", "--json"):
            raise click.UsageError(f"Give {first} after the command's name.", ctx)
        return super().parse_args(ctx, [*args[1:], "--help"] if first == "help" else args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:  # click suggests only the commands that are loaded
            raise click.NoSuchCommand(error.command_name, None, _MODULES, ctx) from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        place = _MODULES.get(cmd_name)
        return resolve_name(f"{__package__}.{place}") if place else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in COMMANDS.items():
            commands = [(name, self.get_command(ctx, name)) for name in names]
            rows = [(name, each.get_short_help_str(64)) for name, each in commands if each]
            with formatter.section(title):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(YOUNG_OBJECTS)
        try:
            return super().invoke(ctx)
        except (Refusal, StoreError) as error:
            note(f"Error: {error}", "red")
        except UnicodeEncodeError:
            # Python passes on any bytes as an argument, since a path may need them.
            if all(word == click.format_filename(word) for word in sys.argv):
                raise
            note("Error: an argument is not UTF-8 text", "red")
        sys.exit(EXIT_BAD_INPUT)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stepfold")
def main() -> None:
    """Run n8n workflows durably, and read back every decision.

    Every command takes --db and --json after its name. RUN is a run's id, a unique prefix of
    one, or `last`.
    """
