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
        "run": "running:run",
        "resume": "running:resume",
        "serve": "serve:serve",
        "worker": "worker:worker",
        "check": "checking:check",
    },
    "Deploy them": {
        "deploy": "deploying:deploy",
        "undeploy": "deploying:undeploy",
        "workflows": "deploying:workflows",
    },
    "Read their history": {
        "runs": "listing:runs",
        "show": "reading:show",
        "history": "reading:history",
        "replay": "reading:replay",
        "inspect": "inspecting:inspect",
        "why": "auditing:why",
        "diff": "auditing:diff",
        "verify": "auditing:verify",
        "export": "transfer:export",
        "import": "transfer:import_",
    },
    "Repair": {
        "retry": "forking:retry",
        "fork": "forking:fork",
        "cancel": "repairing:cancel",
        "pause": "repairing:pause",
        "unpause": "repairing:unpause",
        "release": "repairing:release",
        "move": "repairing:move",
    },
    "Keep the database": {
        "prune": "upkeep:prune",
        "erase": "upkeep:erase",
        "backup": "upkeep:backup",
        "migrate": "migrating:migrate",
    },
    "Set up": {
        "credentials": "credentials:credentials",
        "token": "upkeep:print_token",
        "vars": "variables:variables",
        "static": "static_data:static",
        "tables": "tables:tables",
        "nodes": "checking:nodes",
        "modules": "modules:modules",
    },
}
_MODULES = {name: place for section in COMMANDS.values() for name, place in section.items()}

YOUNG_OBJECTS = 50_000
"""With Python's 700, the garbage collector sweeps every run and list of items again and again."""


class Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        open_output()
        return super().main(*args, **kwargs)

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
