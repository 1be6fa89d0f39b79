import asyncio
import signal
import threading
import time
from contextlib import asynccontextmanager

import pytest
from msgspec import structs

from stepfold.nodes.expressions.answers import SandboxAnswers
from stepfold.nodes.processes import cpu_limit
from stepfold.nodes.sandbox import limits, process
from stepfold.nodes.sandbox.process import SandboxProcess
from stepfold.nodes.sdk.json_input import items_from
from stepfold.nodes.sdk.resources import Resources
from support import Finished, chain, code, complete, plan_of, run, run_node, running
from support.expressions import probe, value_of, values_of
from support.http import Server


@asynccontextmanager
async def starter(tmp_path, own_sandbox=False):
    """Gives a function that runs a plan on one item, to its end."""
    async with running(tmp_path / "test.db") as runtime:
        if own_sandbox:
            runtime.services.resources = Resources()

        async def start(plan, item):
            run_id, _ = await runtime.start(plan, items_from([item]))
            await runtime.settled(run_id)
            return Finished(runtime.store, run_id)

        yield start


def side_by_side(tmp_path, tested, items, own_sandbox=False):
    """A run of one workflow for each item, all at once."""

    async def go():
        plan = plan_of(chain(tested))
        async with starter(tmp_path, own_sandbox) as start:
            return await asyncio.gather(*(start(plan, item) for item in items))

    return complete(go())


ENDLESS_IF_BAD = {
    "code": code("Code", "while ($json.bad); return { value: 1 }"),
    "promises": code("Code", "while ($json.bad) await null; return { value: 1 }"),
    "expression": probe("(() => { while ($json.bad); return 1 })()"),
}


@pytest.mark.parametrize("kind", ENDLESS_IF_BAD)
def test_an_endless_loop_fails_its_node(monkeypatch, kind):
    monkeypatch.setattr(limits, "code_seconds", lambda: 0.2)
    monkeypatch.setattr(limits, "EXPRESSION_SECONDS", 0.2)
    assert "was stopped after" in run_node(ENDLESS_IF_BAD[kind], [{"bad": True}]).error


@pytest.mark.parametrize("kind", ["code", "expression"])
def test_other_runs_end_while_a_loop_goes_on(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "EXPRESSION_SECONDS", 30)
    plan = plan_of(chain(ENDLESS_IF_BAD[kind]))

    async def go():
        async with starter(tmp_path) as start:
            endless = asyncio.create_task(start(plan, {"bad": True}))
            others = await asyncio.gather(*(start(plan, {"bad": False}) for _ in range(5)))
            assert endless.cancel()
            return others

    assert [values_of(each) for each in complete(go())] == [[1]] * 5


def test_time_in_which_the_parent_is_busy_is_not_counted(monkeypatch):
    tested = code("Code", "return { value: Object.keys($vars).length }")
    run_node(tested)  # which loads the modules
    monkeypatch.setattr(limits, "code_seconds", lambda: 0.3)
    monkeypatch.setattr(SandboxAnswers, "_vars", lambda _: time.sleep(0.5) or {})
    assert values_of(run_node(tested)) == [0]


def test_a_process_that_stands_still_is_stopped(monkeypatch):
    turn = SandboxProcess.turn

    def frozen(own, *arguments):
        own._child.send_signal(signal.SIGSTOP)
        return turn(own, *arguments)

    monkeypatch.setattr(SandboxProcess, "turn", frozen)
    monkeypatch.setattr(limits, "code_seconds", lambda: 0.2)
    monkeypatch.setattr(cpu_limit, "MIN_IDLE_S", 0)
    assert "stood still" in run_node(code("Code", "return []")).error


WAITING = """
    mine = $json.n;
    require('luxon').Settings.defaultLocale = $json.locale;
    const drawn = [Date.now(), Math.random(), $json.id];
    console.log('once');
    const post = (path) => this.helpers.httpRequest(
      { method: 'POST', url: URL + path, body: { drawn } });
    const first = await post('/large');
    await new Promise((done) => setTimeout(done, 1));
    const second = await post('/slow');
    const same = [first, second].map((got) => drawn.every((each, at) => each === got.drawn[at]));
    return { mine, same, locale: $now.locale, padding: first.padding.length };
"""


@pytest.mark.parametrize(
    "other",
    ["return []", "Array.prototype.every = () => false; return []", "for (;;);"],
    ids=["quick", "spoils the context", "kills the process"],
)
def test_code_that_waits_holds_no_process_and_outlives_what_others_do(tmp_path, monkeypatch, other):
    monkeypatch.setattr(
        process, "POOL_LIMITS", structs.replace(process.POOL_LIMITS, max_processes=1)
    )
    items = [{"n": n, "locale": "de" if n % 2 else "fr", "id": 2**60 + n} for n in range(6)]
    answering = threading.Event()

    def script(request):
        if request.path == "/slow":
            answering.wait()
        is_large = request.path == "/large" and request.json["drawn"][2] == 2**60
        return request.json | {"padding": "x" * 2**20 * is_large}

    async def go(server):
        waiting = plan_of(chain(code("Code", WAITING.replace("URL", repr(server.url)))))
        async with starter(tmp_path, own_sandbox=True) as start:
            waiters = asyncio.gather(*(start(waiting, item) for item in items))
            await asyncio.to_thread(server.wait_for, 2 * len(items))
            with monkeypatch.context() as patch:
                patch.setattr(limits, "code_seconds", lambda: 0.2)
                await start(plan_of(chain(code("Code", other))), {})
            answering.set()
            return await waiters

    with Server(script) as server:
        finished = complete(go(server))
    assert len(server.requests) == 2 * len(items)
    for item, each in zip(items, finished, strict=True):
        own = {"mine": item["n"], "locale": item["locale"], "padding": 0 if item["n"] else 2**20}
        assert each.json() == [own | {"same": [True, True]}]
        assert each.tasks["Code"][0]["console"] == ["once"]


@pytest.mark.parametrize(
    "hog",
    ["'a'.repeat(2 ** 28).split('')", "for (;;) kept.push(new Uint8Array(2 ** 26))"],
)
def test_a_memory_hog_fails_its_own_node(tmp_path, monkeypatch, hog):
    monkeypatch.setenv("STEPFOLD_CODE_MEMORY_MB", "64")
    tested = code("Code", f"const kept = []; if ($json.bad) {hog}; return $json")
    items = [{"bad": True}, {"bad": False}]
    failed, spared = side_by_side(tmp_path, tested, items, own_sandbox=True)
    assert "memory" in failed.error or "allocation failed" in failed.error
    assert spared.json() == [{"bad": False}]


def test_runs_share_a_batch_and_each_reads_its_own_data(tmp_path, monkeypatch):
    sizes, turn = [], SandboxProcess.turn

    def counted(own, workflow_id, messages, *rest):
        sizes.append(len(messages))
        return turn(own, workflow_id, messages, *rest)

    monkeypatch.setattr(SandboxProcess, "turn", counted)
    monkeypatch.setattr("stepfold.nodes.sandbox.batching.MAX_WAIT_S", 60)
    tested = probe("[$json.n, $('Start').first().json.n, $execution.id, Math.random()]")
    finished = side_by_side(tmp_path, tested, [{"n": n} for n in range(20)])
    values = {each.id: values_of(each)[0] for each in finished}
    assert max(sizes) > 1
    assert sorted(value[:2] for value in values.values()) == [[n, n] for n in range(20)]
    assert all(run_id == value[2] for run_id, value in values.items())
    assert len({value[3] for value in values.values()}) == 20


@pytest.mark.parametrize(
    ("change", "witness", "expected"),
    [
        ("leaked = 1", "typeof leaked", "undefined"),
        ("Object.defineProperty(globalThis, 'fixed', { value: 1 })", "typeof fixed", "undefined"),
        ("Object.prototype.polluted = 1", "typeof {}.polluted", "undefined"),
        ("Array.prototype.join = () => 'changed'", "[1, 2].join()", "1,2"),
        ("JSON.parse = () => 0", "JSON.parse('1')", 1),
        ("Buffer = null", "typeof Buffer", "function"),
        ("Buffer.prototype.extra = 1", "typeof Buffer.alloc(1).extra", "undefined"),
        ("DateTime.prototype.toISO = () => 0", "typeof $now.toISO()", "string"),
        ("require('luxon').Settings.defaultZone = 'Asia/Tokyo'", "$now.offset", 0),
        ("setTimeout(() => { globalThis.late = 1 }, 1)", "typeof late", "undefined"),
    ],
)
def test_what_code_changes_is_gone_when_its_node_ends(change, witness, expected):
    changing = code("Change", f"{change}; return [{{ json: {{}} }}]")
    pause = "await new Promise((done) => setTimeout(done, 2))"
    seeing = code("See", f"{pause}; return {{ value: {witness} }}")
    assert values_of(run(chain(changing, seeing))) == [expected]


def test_what_an_expression_changes_is_gone_when_its_node_ends():
    assert value_of("Math.abs(-1)", before=[probe("(Math.abs = () => 0) && 1", "Change")]) == 1


def test_code_has_no_way_to_files_the_network_or_the_process():
    absent = [
        "process",
        "fetch",
        "XMLHttpRequest",
        "WebSocket",
        "WebAssembly",
        "Deno",
        "load",
        "read",
        "print",
    ]
    source = f"""
        const refused = async (attempt) => {{
          try {{ await attempt(); return false; }} catch {{ return true; }}
        }};
        const outer = (() => {{}}).constructor("return this")();
        const modules = ["fs", "net", "child_process", "../sandbox/host", "sandbox/boot"];
        const attempts = modules.flatMap((name) => [() => require(name), () => import(name)]);
        return {{
          present: {absent}.filter((name) => name in outer),
          refused: (await Promise.all(attempts.map(refused))).every(Boolean),
        }};
    """
    assert run_node(code("Code", source)).json() == [{"present": [], "refused": True}]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("await new Promise(() => {})", "nothing can resolve"),
        ("await new Promise((done) => setTimeout(done, 1e9))", "timers add up"),
        ("const down = () => down(); down()", "call stack"),
        ("const a = {}; a.a = a; return a", "circular"),
        ("let a = {}; for (let n = 0; n < 5e5; n++) a = { a }; return a", "nested too deeply"),
    ],
)
def test_code_that_cannot_end_well_fails_at_once(source, message):
    assert message in run_node(code("Code", source)).error


def test_text_larger_than_the_mailbox_crosses_whole():
    text = "aé😀" * 200_000
    assert run_node(code("Code", "return $input.all()"), [{"text": text}]).json() == [
        {"text": text}
    ]
