import asyncio
import base64
import hashlib
import hmac

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from stepfold.nodes.sdk.permissions import Permissions
from support import Finished, chain, code, complete, node, plan_of, run, run_node, running
from support.http import Answer, Server

PAIR = [{"n": 1}, {"n": 2}]


def returned(source, items=None, **options):
    return run_node(code("Code", source, **options), items).json()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("return null", []),
        ("return { a: 1 }", [{"a": 1}]),
        ("return { json: { a: 1 } }", [{"a": 1}]),
        ("return [{ a: 1 }, { a: 2 }]", [{"a": 1}, {"a": 2}]),
        ("return { binary: { a: { b: 1 } } }", [{"binary": {"a": {"b": 1}}}]),
        ("items[0].json.n = 9; return $input.all()", [{"n": 9}, {"n": 2}]),
        ("const items = [{ a: 1 }]; return items", [{"a": 1}]),
        ("return { a: await Promise.resolve(1) } // last", [{"a": 1}]),
        (
            "return { a: new Date(0), b: NaN, c: undefined, d: 5n }",
            [{"a": "1970-01-01T00:00:00.000Z", "b": None, "d": "5"}],
        ),
    ],
)
def test_code_for_all_items_may_return(source, expected):
    assert returned(source, PAIR) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("return", "must return a list of objects"),
        ("return [1]", "must return a list of objects"),
        ("return [{ json: [] }]", '"json" of a returned item must be an object'),
        ("return [{ json: {}, a: 1 }]", 'the key "a" outside its "json"'),
        ("return [{ json: {}, binary: { a: {} } }]", 'has no "data"'),
        ("\n\nthrow new Error('no')", "no [line 3]"),
        ("throw 'text'", "text"),
        ("return {", "Unexpected"),
    ],
)
def test_code_fails_with_its_cause(source, message):
    assert message in run_node(code("Code", source)).error


def test_code_for_each_item_keeps_lineage_and_goes_on_after_an_error():
    source = "if ($json.n === 1) throw new Error('no'); return $json.n === 2 ? null : $json"
    tested = code("Code", source, each_item=True, onError="continueErrorOutput")
    finished = run_node(tested, [*PAIR, {"n": 3}])
    assert finished.items() == [{"json": {"n": 3}, "pairedItem": {"item": 2}}]
    assert finished.json(output=1) == [{"n": 1, "error": "no [line 1]"}]


def test_an_index_may_be_text_as_for_in_gives_it():
    source = """const made = [];
        for (const at in items) made.unshift({ ...$('Start').itemMatching(at), pairedItem: at });
        return made"""
    assert run_node(code("Code", source), PAIR).items()[0] == {
        "json": {"n": 2},
        "pairedItem": {"item": 1},
    }


def test_function_and_function_item():
    doubling = node("A", "function", 1, {"functionCode": "return [...items, ...items]"})
    adding = node("B", "functionItem", 1, {"functionCode": "item.n += 10; return item"})
    assert run(chain(doubling, adding), PAIR).json() == [{"n": 11}, {"n": 12}] * 2


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("Buffer.from('é?>').toString('base64url')", "w6k_Pg"),
        ("atob(btoa('é'))", "é"),
        ("new TextDecoder().decode(new TextEncoder().encode('😀'))", "😀"),
        ("new URL('../b?c=1#d', 'https://example.com/x/y').href", "https://example.com/b?c=1#d"),
        ("String(new URLSearchParams({ a: 'b c' }))", "a=b+c"),
        ("structuredClone(new Map([[1, 2]])).get(1)", 2),
        ("/* typeof URL */ [typeof URL, new URL('a:b').protocol]", ["function", "a:"]),
        ("((f) => (f.append('a', 1), f.set('a', 2), [...f]))(new FormData())", [["a", "2"]]),
        ("((f) => (f.append('a', 1), f.delete('a', 2), [...f]))(new FormData())", []),
        (
            "((f) => (f.append('a', 1), [f.keys().toArray(), f.get('b')]))(new FormData())",
            [["a"], None],
        ),
        ("require('moment').utc(0).format('YYYY Do')", "1970 1st"),
        ("crypto.createHash('sha256').update('a').digest('hex')", hashlib.sha256(b"a").hexdigest()),
        (
            "crypto.createHmac('sha1', 'key').update('a').update('b').digest('base64')",
            base64.b64encode(hmac.digest(b"key", b"ab", "sha1")).decode(),
        ),
        (
            "crypto.pbkdf2Sync('a', 'b', 10, 8, 'sha512').toString('hex')",
            hashlib.pbkdf2_hmac("sha512", b"a", b"b", 10, 8).hex(),
        ),
        ("[crypto.randomUUID()[14], crypto.randomBytes(3).length]", ["4", 3]),
    ],
)
def test_code_is_offered(expression, expected):
    source = f"const crypto = require('node:crypto'); return {{ value: {expression} }}"
    assert returned(source) == [{"value": expected}]


def test_what_code_encrypts_others_can_decrypt():
    source = """const { createCipheriv } = require('crypto');
        const cipher = createCipheriv('aes-256-gcm', Buffer.alloc(32), Buffer.alloc(12));
        const sealed = cipher.update('secret', 'utf8', 'hex') + cipher.final('hex');
        return { sealed: sealed + cipher.getAuthTag().toString('hex') }"""
    (json,) = returned(source)
    assert AESGCM(bytes(32)).decrypt(bytes(12), bytes.fromhex(json["sealed"]), None) == b"secret"


def test_timers_fire_in_the_order_they_are_due():
    source = """const order = [];
        setTimeout(() => order.push('late'), 3).unref();
        setTimeout(() => order.push('soon'), 1);
        clearTimeout(setTimeout(() => order.push('never'), 2));
        await new Promise((done) => setTimeout(done, 4));
        return { order }"""
    assert returned(source) == [{"order": ["soon", "late"]}]


def test_code_reads_and_makes_files():
    making = "return { json: {}, binary: { a: { data: btoa('hi'), mimeType: 'text/plain' } } }"
    reading = """const bytes = await this.helpers.getBinaryDataBuffer(0, 'a');
        items[0].binary.b = await this.helpers.prepareBinaryData(Buffer.from(`${bytes}!`), 'b.csv');
        return items"""
    (item,) = run(chain(code("Make", making), code("Read", reading))).items()
    files = {name: (file["data"], file["mimeType"]) for name, file in item["binary"].items()}
    assert files == {"a": ("aGk=", "text/plain"), "b": ("aGkh", "text/csv")}


def test_a_file_made_with_no_mime_type_has_none():
    making = """const data = btoa('hi'), mimeType = 'application/octet-stream';
        return { json: {}, binary: { a: { data }, b: { data, mimeType } } }"""
    python = node("Python", "code", 2, {"language": "pythonNative", "pythonCode": "return _items"})
    seeing = (
        "items[0].json.types = [$binary.a.mimeType ?? 'none', $binary.b.mimeType]; return items"
    )
    document = chain(code("Make", making), python, code("See", seeing))
    (item,) = run(document, permissions=Permissions(python=True)).items()
    assert item["json"] == {"types": ["none", "application/octet-stream"]}
    assert "mimeType" not in item["binary"]["a"]


def test_code_for_each_item_may_read_the_whole_input():
    source = "return { share: $json.n / $input.last().json.n }"
    assert returned(source, PAIR, each_item=True) == [{"share": 0.5}, {"share": 1}]


@pytest.mark.parametrize("ending", ["return []", "throw new Error('no')"])
def test_what_code_prints_is_kept_with_its_task(ending):
    finished = run_node(code("Code", f"console.log('seen', {{ a: [1] }}); {ending}"))
    assert finished.tasks["Code"][0]["console"] == ['seen {"a":[1]}']


def test_the_console_is_bounded():
    finished = run_node(code("Code", "for (let n = 0; n < 1e5; n++) console.log(n); return []"))
    *kept, last = finished.tasks["Code"][0]["console"]
    assert (len(kept), "console is full" in last) == (1000, True)


def test_a_label_that_cannot_be_saved_is_noted_and_fails_nothing():
    source = """$execution.customData.setAll({ good: 1, 'not-good': 2 });
        return $execution.customData.getAll()"""
    finished = run_node(code("Code", source))
    assert finished.json() == [{"good": "1"}]
    assert "'not-good' was not saved" in finished.tasks["Code"][0]["console"][0]


COUNTING = "const kept = $getWorkflowStaticData('global'); kept.n = (kept.n ?? 0) + 1;"


def test_static_data_lasts_between_runs_unless_code_fails(tmp_path):
    tested = code("Code", f"{COUNTING} if ($json.bad) throw new Error('no'); return kept")
    runs = [run_node(tested, [{"bad": bad}], db=tmp_path / "a.db") for bad in (False, True, False)]
    assert [each.error or each.json() for each in runs] == [[{"n": 1}], "no [line 1]", [{"n": 2}]]


def test_a_function_keeps_static_data_from_try_to_try():
    source = f"{COUNTING} if (kept.n < 3) throw new Error('again'); return [kept]"
    tested = node("Function", "function", 1, {"functionCode": source}, retryOnFail=True)
    assert run_node(tested).json() == [{"n": 3}]


def test_code_can_catch_a_failed_request():
    with Server(lambda _: Answer({}, 404)) as server:
        source = f"""try {{ await this.helpers.httpRequest({{ url: '{server.url}' }}); }}
            catch (error) {{ return {{ caught: error.message }}; }}"""
        assert "404" in returned(source)[0]["caught"]


def test_a_step_entered_again_draws_the_same_numbers_and_repeats_no_finished_call(tmp_path):
    def script(request):
        if len(server.requests) == 2:
            server.closing.wait()
        return request.json

    async def interrupted(plan):
        async with running(tmp_path / "a.db") as runtime:
            run_id, _ = await runtime.start(plan)
            await asyncio.to_thread(server.wait_for, 2)
        async with running(tmp_path / "a.db") as runtime:
            await runtime.repairs.resume(run_id)
            await runtime.settled(run_id)
            return Finished(runtime.store, run_id)

    with Server(script) as server:
        source = f"""const drawn = [Math.random(), require('crypto').randomUUID()];
            const post = (path) => this.helpers.httpRequest(
              {{ method: 'POST', url: '{server.url}' + path, body: {{ drawn }} }});
            return {{ drawn, first: await post('/first'), second: await post('/second') }}"""
        (json,) = complete(interrupted(plan_of(chain(code("Code", source))))).json()
    assert [request.path for request in server.requests] == ["/first", "/second", "/second"]
    assert json["drawn"] == json["first"]["drawn"] == server.requests[0].json["drawn"]


def test_each_item_and_each_run_draws_its_own_numbers():
    runs = [returned("return { n: Math.random() }", PAIR, each_item=True) for _ in range(2)]
    assert len({json["n"] for each in runs for json in each}) == 4


@pytest.mark.parametrize(
    ("source", "line"), [("const a = 1;\nreturn [{ a: }];\n", 2), ("\n\nreturn [", 3)]
)
def test_a_syntax_error_names_its_line(source, line):
    assert run_node(code("Code", source)).error.endswith(f" [line {line}]")
