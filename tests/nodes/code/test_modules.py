import gzip
import json
import zlib

import brotli
import pytest

from support import chain, code, run, run_node

TEXT = "Größe " * 50
PACKED = {
    "gunzip": gzip.compress(TEXT[:9].encode()) + gzip.compress(TEXT[9:].encode()),
    "unzip": gzip.compress(TEXT.encode()),
    "inflate": zlib.compress(TEXT.encode()),
    "inflateRaw": zlib.compress(TEXT.encode(), wbits=-15),
    "brotliDecompress": brotli.compress(TEXT.encode()),
}
UNPACKERS = {
    "gzip": gzip.decompress,
    "deflate": zlib.decompress,
    "deflateRaw": lambda data: zlib.decompress(data, wbits=-15),
    "brotliCompress": brotli.decompress,
}
EVERY_FORM = """
    const zlib = require('node:zlib'), { promisify } = require('util');
    const results = {};
    for (const [name, hex] of Object.entries($json)) {
      const data = Buffer.from(hex, 'hex');
      results[name] = [
        zlib[name + 'Sync'](data),
        await new Promise((done) => zlib[name](data, (error, result) => done(result))),
        await promisify(zlib[name])(data, { level: zlib.constants.Z_BEST_SPEED }),
      ].map((result) => result.toString('hex'));
    }
    return { results }"""


def value_of(expression, item=None):
    finished = run_node(code("Code", f"return {{ value: {expression} }}"), [item or {}])
    return finished.error or finished.json()[0]["value"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("require('querystring').stringify({ a: [1, 2], b: 'x é' })", "a=1&a=2&b=x%20%C3%A9"),
        (
            "require('querystring').parse('a:1;a:2;b:x+y%', ';', ':')",
            {"a": ["1", "2"], "b": "x y%"},
        ),
        ("require('lodash').chunk([1, 2, 3], 2)", [[1, 2], [3]]),
        ("require('lodash/get')({ a: [5] }, 'a[0]')", 5),
        ("require('lodash/fp').map((n) => n + 1)([1])", [2]),
        ("require('moment')('2026-03-04').locale('de-AT').format('dddd MMMM')", "Mittwoch März"),
        ("require('moment')('4 mars 2026', 'D MMMM Y', 'fr').month()", 2),
        ("(require('moment/locale/es'), require('moment')('2026-03-04').format('MMMM'))", "marzo"),
        ("require('moment')('2026-03-04').locale('unknown').format('MMMM')", "March"),
        ("require('util').format('%s=%j', 'a', [1])", "a=[1]"),
    ],
)
def test_a_module_is_built_in(expression, expected):
    assert value_of(expression) == expected


def test_what_a_node_changes_in_a_package_is_gone_when_it_ends():
    changing = "require('moment').locale('fr'); require('lodash').mixin({ mine() {} }); return {}"
    seeing = "return { seen: [require('moment').locale(), typeof require('lodash').mine] }"
    finished = run(chain(code("Change", changing), code("See", seeing)))
    assert finished.json() == [{"seen": ["en", "undefined"]}]


def test_zlib_reads_and_writes_what_other_programs_do_in_every_form():
    given = PACKED | dict.fromkeys(UNPACKERS, TEXT.encode())
    finished = run_node(code("Code", EVERY_FORM), [{k: data.hex() for k, data in given.items()}])
    results = finished.json()[0]["results"]
    for name in given:
        unpack = UNPACKERS.get(name, bytes)
        assert [unpack(bytes.fromhex(each)).decode() for each in results[name]] == [TEXT] * 3


def test_zlib_takes_no_data_that_was_cut_short():
    text = json.dumps({f"key {n}": n * n for n in range(60)}).encode()
    packed = {"gunzipSync": gzip.compress(text), "brotliDecompressSync": brotli.compress(text)}
    source = """const taken = [];
        for (const [name, hex] of Object.entries($json)) {
          const data = Buffer.from(hex, 'hex');
          for (let length = 0; length <= data.length; length++) {
            try { require('zlib')[name](data.subarray(0, length)); taken.push(length) } catch {}
          }
        }
        return { taken }"""
    finished = run_node(code("Code", source), [{k: data.hex() for k, data in packed.items()}])
    assert finished.json() == [{"taken": [len(data) for data in packed.values()]}]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("gunzipSync(Buffer.from('plain text'))", "incorrect header check"),
        ("gunzipSync(Buffer.from($json.hex, 'hex'), { maxOutputLength: 9 })", "maxOutputLength"),
        ("gzip('a')", "needs a callback"),
    ],
)
def test_zlib_fails_with_its_cause(call, message):
    assert message in value_of(f"require('zlib').{call}", {"hex": PACKED["unzip"].hex()})


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("@scope/name/part", "stepfold modules install @scope/name`"),
        ("node:fs", "one of Node's own"),
        ("constructor", "not available"),
    ],
)
def test_a_missing_module_is_named_with_its_remedy(module, message):
    assert message in value_of(f"require('{module}')")
