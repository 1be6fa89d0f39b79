import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepfold.nodes.builtin.code import python_child
from stepfold.nodes.builtin.code.shell import write_command
from stepfold.nodes.processes import cpu_limit
from stepfold.nodes.sandbox import limits
from support import node, run_node

PAIR = [{"n": 1}, {"n": 2}]


def python(source, items=None, allowed=True, **parameters):
    parameters = {"language": "pythonNative", "pythonCode": source, **parameters}
    return run_node(node("Code", "code", 2, parameters), items, allow={"python": allowed})


def command(text, items=None, allowed=True, **parameters):
    tested = node("Command", "executeCommand", 1, {"command": text, **parameters})
    return run_node(tested, items, allow={"commands": allowed})


def test_python_and_commands_are_off_until_allowed():
    assert "--allow-python" in python("return []", allowed=False).error
    assert "--allow-commands" in command("true", allowed=False).error


def test_python_for_all_items_prints_and_returns():
    finished = python("print('seen')\nreturn [{'sum': sum(i['json']['n'] for i in _items)}]", PAIR)
    assert finished.json() == [{"sum": 3}]
    assert finished.tasks["Code"][0]["console"] == ["seen"]


def test_the_older_python_reads_attributes_and_lineage():
    source = "return {'n': _json.n + _('Start').item.json.n}"
    finished = python(source, PAIR, language="python", mode="runOnceForEachItem")
    assert finished.json() == [{"n": 2}, {"n": 4}]


def test_python_does_not_inherit_the_environment(monkeypatch):
    monkeypatch.setenv("PRIVATE", "secret")
    assert python("import os\nreturn {'a': os.environ.get('PRIVATE')}").json() == [{"a": None}]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n1 / 0", "ZeroDivisionError: division by zero [line 2]"),
        ("while True: pass", "ran for more than 1 seconds"),
        ("bytearray(2**30)", "ran out of memory"),
        ("import os\nos._exit(3)", "exit code 3"),
    ],
)
def test_python_fails_its_node_with_the_cause(monkeypatch, source, message):
    if "while" in source:
        monkeypatch.setenv("STEPFOLD_CODE_TIMEOUT", "1")
    monkeypatch.setenv("STEPFOLD_CODE_MEMORY_MB", "128")
    assert message in python(source).error


@pytest.mark.parametrize(("idle_s", "error"), [(30, None), (0, "stood still")])
def test_python_may_wait_past_its_limit_on_computing_but_not_for_ever(monkeypatch, idle_s, error):
    monkeypatch.setattr(limits, "code_seconds", lambda: 0.4)
    monkeypatch.setattr(cpu_limit, "MIN_IDLE_S", idle_s)
    finished = python(f"import time\ntime.sleep({600 if error else 0.5})")
    assert error in finished.error if error else finished.status == "success"


def test_a_command_runs_once_or_for_each_item():
    assert command("=echo {{ $json.n }}; echo oh >&2", PAIR).json() == [
        {"exitCode": 0, "stderr": "oh", "stdout": "1"}
    ]
    each = command("=echo {{ $json.n }}", PAIR, executeOnce=False)
    assert [json["stdout"] for json in each.json()] == ["1", "2"]


def test_a_failing_command_gives_its_status_and_what_it_said():
    assert command("echo oh >&2; exit 3").error == "The command ended with exit code 3: oh"


def test_a_command_can_write_to_its_output_by_name():
    assert command("echo oh > /dev/stderr").json()[0]["stderr"] == "oh"


def test_a_command_that_floods_its_output_is_stopped():
    assert "wrote more than 16 MiB" in command("yes").error


PLACES = [
    ("printf %s ", ""),
    ("printf %s '", "'"),
    ('printf %s "', '"'),
    ('printf %s "$(printf %s ', ')"'),
    ("cat <<END\n", "\nEND"),
    ("cat <<'END'\n", "\nEND"),
]
SYNTAX = ["'", '"', "\\", ";", "\n", " ", "&&", "|", "$(", ")", "`", "\nEND\n", "#"]
ACTION = "echo $((6*7))"


@settings(max_examples=60)
@given(st.sampled_from(PLACES), *[st.lists(st.sampled_from(SYNTAX), max_size=3).map("".join)] * 2)
def test_a_value_in_a_command_is_never_run(place, before, after):
    written = write_command([place[0], before + ACTION + after, place[1]])
    done = subprocess.run(["/bin/sh", "-c", written], capture_output=True, text=True, check=True)
    assert "6*7" in done.stdout
    assert "42" not in done.stdout


def test_python_runs_where_its_memory_cannot_be_limited():
    as_on_macos = f"""if True:
        import resource, runpy
        def reject(*_): raise ValueError("current limit exceeds maximum limit")
        resource.setrlimit = reject
        child = runpy.run_path({python_child.__file__!r})["main"]
        child.__globals__["_results"] = lambda job: "reached"
        child()"""
    job = '{"maxMemoryBytes": 1000000000, "records": false}'
    done = subprocess.run(
        [sys.executable, "-c", as_on_macos], input=job, capture_output=True, text=True, check=True
    )
    assert done.stdout == '"reached"\n'
