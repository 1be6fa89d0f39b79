import pytest

from support import node, run_node
from support.expressions import probed

DAY = "DateTime.fromISO('2024-03-09T14:05')"

ANSWERS = {
    "strings": {
        "'abc'.hash()": "900150983cd24fb0d6963f7d28e17f72",
        "'abc'.hash('SHA1')": "a9993e364706816aba3e25717850c26c9cd0d89d",
        "'é😀'.base64Encode().base64Decode()": "é😀",
        "'R3L232UgwIAgw6ntoID/'.base64Decode()": "Größe \xc0\x80 é\xed\xa0\x80\xff",
        "'a b&c'.urlEncode()": "a%20b%26c",
        "'a%20b%26c'.urlDecode(true)": "a b%26c",
        "'€ 12.5'.toFloat()": 12.5,
        "'ff'.toInt(16)": 255,
        "'1e3'.toNumber()": 1000,
        "['No', '', 'nope'].map(text => text.toBoolean())": [False, False, True],
        "['1.5', '1 ', ''].map(text => text.isNumeric())": [True, False, False],
        "'hello wORLD. bye'.toSentenceCase()": "Hello world. Bye",
        "'the lord of the rings'.toTitleCase()": "The Lord of the Rings",
        "'A b-c!'.toSnakeCase()": "a_b_c",
        "'déjà vu'.replaceSpecialChars()": "deja vu",
        "'<p>a<br/>b</p>'.removeTags()": "ab",
        "'- **bold** [link](url)'.removeMarkdown()": "bold link",
        "'a\"b'.quote()": '"a\\"b"',
        "'Jo <jo@example.com>'.extractEmail()": "jo@example.com",
        "'https://www.example.com:80/a'.extractDomain()": "www.example.com",
        "'see https://example.com/a?b now'.extractUrl().extractUrlPath()": "/a",
        "['a@example.com'.isEmail(), 'a.b'.isUrl(), 'a.org'.isDomain()]": [True, False, True],
        "'[1]'.parseJson()": [1],
        "'09/03/2024'.toDateTime('dd/MM/yyyy').toISODate()": "2024-03-09",
        "'2024-03-09T10:00+05:30'.toDateTime()": "2024-03-09T10:00:00.000+05:30",
    },
    "numbers": {
        "[1.256.round(2), 1.2.ceil(), (-1.2).floor(), (-2).abs()]": [1.26, 2, -2, 2],
        "[(2).isEven(), (-3).isOdd(), 1.5.isInteger()]": [True, True, False],
        "1234.5.format('de-DE')": "1.234,5",
        "45360.5.toDateTime('excel')": "2024-03-09T12:00:00.000Z",
        "[true.toInt(), (0).toBoolean(), null.isEmpty()]": [1, False, True],
    },
    "arrays": {
        "[[3, 1].sum(), [3, 1].min(), [3, 1].max(), [3, 1].average()]": [4, 1, 3, 2],
        "[[].first(), [1, 2].last(), [].average()]": [None, 2, 0],
        "[1, '1', 1, { a: 1 }, { a: 1 }].unique()": [1, "1", {"a": 1}],
        "[{ a: 1, b: 1 }, { a: 1, b: 2 }].removeDuplicates('a')": [{"a": 1, "b": 1}],
        "[{ a: 1 }, null, { a: 2 }].pluck('a')": [1, 2],
        "[1, 2, 3].chunk(2)": [[1, 2], [3]],
        "[0, '', null, [], 'nil', false].compact()": [0, False],
        "[1, 2].union([2, 3]).difference([1]).intersection([3, 4]).append(5)": [3, 5],
        "[{ k: 'x', v: 1 }].smartJoin('k', 'v')": {"x": 1},
        "[{ a: 1 }].renameKeys('a', 'b')": [{"b": 1}],
        "[{ a: 1 }, { a: 2, b: 2 }].merge()": {"a": 1, "b": 2},
    },
    "objects": {
        "[({ a: 1 }).keys(), ({ a: 1 }).values(), ({}).isEmpty()]": [["a"], [1], True],
        "({ a: 1, b: 2 }).removeField('a').hasField('a')": False,
        "({ a: 'xy', b: 'z' }).keepFieldsContaining('x')": {"a": "xy"},
        "({ a: 'xy', b: 'z' }).removeFieldsContaining('x')": {"b": "z"},
        "({ a: '', b: 0 }).compact().toJsonString()": '{"b":0}',
        "({ a: 'x y', b: 'é' }).urlEncode()": "a=x+y&b=%C3%A9",
    },
    "dates": {
        f"{DAY}.plus(1, 'month').minus(5, 'mins').format('MM-dd HH:mm')": "04-09 14:00",
        f"{DAY}.beginningOf().toISODate()": "2024-03-04",
        f"{DAY}.endOfMonth().day": 31,
        f"[{DAY}.extract(), {DAY}.isWeekend(), {DAY}.isDst()]": [10, True, False],
        f"{DAY}.isBetween('2025-01-01', '2024-01-01')": True,
        f"{DAY}.diffTo('2024-03-08T02:05', ['days', 'hours'])": {"days": 1, "hours": 12},
        f"[{DAY}.isInLast(10, 'years'), {DAY}.isInLast(1, 'year')]": [True, False],
        "new Date(0).plus(1, 'day')": "1970-01-02T00:00:00.000Z",
    },
}


@pytest.mark.parametrize("kind", ANSWERS)
def test_the_added_methods_of(kind):
    fields = [{"name": code, "value": f"={{{{ {code} }}}}"} for code in ANSWERS[kind]]
    parameters = {"values": {"string": fields}, "options": {"dotNotation": False}}
    assert run_node(node("Set", "set", 1, parameters)).json() == [ANSWERS[kind]]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("'1,5'.toFloat()", "has a comma"),
        ("'soon'.toDateTime()", '"soon" is not a date'),
        ("'{'.parseJson()", "not given JSON"),
        ("'a'.hash('crc')", "not crc"),
        ("1.5.isEven()", "not whole"),
        ("[1, '2'].sum()", "every element to be a number"),
        ("[1].chunk(0)", "above zero"),
    ],
)
def test_a_method_that_cannot_answer_says_why(code, message):
    assert message in probed(code).error
