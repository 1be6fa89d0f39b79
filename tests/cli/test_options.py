"""An option means one thing in every command."""

from collections import defaultdict

import click
import pytest

from stepfold.cli.main import main


def commands(group, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


COMMANDS = dict(commands(main))


def root():
    """Without it, a command would lose `-h` for good: click keeps its first help option."""
    return click.Context(main, **main.context_settings)


def test_an_option_takes_the_same_kind_of_value_in_every_command():
    kinds = defaultdict(lambda: defaultdict(list))
    for name, command in COMMANDS.items():
        for option in (each for each in command.params if isinstance(each, click.Option)):
            kind = "nothing" if option.is_flag else option.make_metavar(click.Context(command))
            for flag in (*option.opts, *option.secondary_opts):
                kinds[flag][kind].append(name)
    assert {flag: dict(uses) for flag, uses in kinds.items() if len(uses) > 1} == {}
    assert [[*kinds[flag]] for flag in ("--workflow", "--of", "--until")] == [
        ["FILE"],
        ["ID|NAME"],
        ["WHEN"],
    ]


@pytest.mark.parametrize(
    ("command", "former", "current"),
    [
        ("run file.json", "--until", "--stop-after"),
        ("run file.json", "--workflow", "--choose"),
        ("static import file.json", "--workflow", "--choose"),
        ("runs", "--workflow", "--of"),
        ("prune", "--workflow", "--of"),
        ("why last Node", "--output", "--from-output"),
    ],
)
def test_an_option_that_has_been_renamed_still_works_by_its_former_name(command, former, current):
    name = max((each for each in COMMANDS if f"{command} ".startswith(f"{each} ")), key=len)

    def parsed(*words):
        given = [*command.removeprefix(name).split(), *words]
        return COMMANDS[name].make_context(name, given, root()).params

    assert parsed(former, "2") == parsed(f"{former}=2") == parsed(current, "2") != parsed()


@pytest.mark.parametrize(
    ("command", "words", "problem"),
    [
        ("runs", "--since soon", "'--since': 'soon' is neither an age"),
        ("prune", "--older-than 3w", "'--older-than': '3w' is not an age"),
        ("fork", "last --step 1 --pin Node", "'--pin': 'Node' is not NODE=FILE"),
    ],
)
def test_a_value_of_the_wrong_form_is_refused_with_its_option(command, words, problem):
    with pytest.raises(click.BadParameter) as refusal:
        COMMANDS[command].make_context(command, words.split(), root())
    assert problem in refusal.value.format_message()
