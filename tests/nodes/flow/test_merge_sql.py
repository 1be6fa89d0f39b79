import pytest

from stepfold.nodes.builtin.flow import sql_query
from stepfold.nodes.sdk.errors import NodeError
from stepfold.nodes.sdk.items import Item, Link
from support import node
from support.inputs import lineage, run_on

PEOPLE = [
    {"id": 1, "name": "Ada", "ok": True, "home": {"town": "Riga"}},
    {"id": 2, "name": "Bo", "ok": False},
]
ORDERS = [{"who": "1", "sum": 10}, {"who": "1", "sum": 5}, {"who": "3", "sum": None}]
JOIN = "FROM input1 JOIN input2 ON input1.id = input2.who"


def query(text, first=PEOPLE, second=ORDERS, traced=True):
    tables = {
        f"input{index + 1}": [Item(row, [Link(at, index)]) for at, row in enumerate(rows)]
        for index, rows in enumerate((first, second))
    }
    return sql_query.run_query(text, tables, (), traced)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (f"SELECT * {JOIN}", [PEOPLE[0] | order for order in ORDERS[:2]]),
        (
            "SELECT p.name FROM input1 p LEFT JOIN input2 o ON p.id = o.who WHERE o.who IS NULL",
            [{"name": "Bo"}],
        ),
        ("SELECT a.id FROM input1 a JOIN input1 b USING (name)", [{"id": 1}, {"id": 2}]),
        ("SELECT ok, home->town AS town FROM input1 WHERE ok", [{"ok": True, "town": "Riga"}]),
        (
            'SELECT id / 2 AS half, name + "!" AS n FROM input1 LIMIT 1',
            [{"half": 0.5, "n": "Ada!"}],
        ),
        ("SELECT id > 1 AS big FROM input1 ORDER BY id DESC", [{"big": True}, {"big": False}]),
        (
            "SELECT who, SUM(`sum`) AS s, ARRAY(`sum`) AS a FROM input2 GROUP BY who HAVING s > 1",
            [{"who": "1", "s": 15, "a": [10, 5]}],
        ),
        ("SELECT SUM(id) AS s, COUNT(*) FROM input1 WHERE id > 9", [{"s": 0, "COUNT(*)": 0}]),
        ("SELECT DISTINCT who FROM input2", [{"who": "1"}, {"who": "3"}]),
        ("SELECT `sum` FROM input2 WHERE `sum` NOT IN (10)", [{"sum": 5}]),
        (
            "SELECT name FROM input1 UNION SELECT who FROM input2",
            [{"name": each} for each in ("Ada", "Bo", "1", "3")],
        ),
        ("WITH b AS (SELECT id FROM input1 WHERE name LIKE 'b%') SELECT * FROM b", [{"id": 2}]),
        ("SELECT YEAR('2024-03-05') AS y, POWER(2, 3) AS p", [{"y": 2024, "p": 8}]),
    ],
)
def test_queries(text, rows):
    assert [item.json for item in query(text)] == rows


EVERY_ITEM = [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)]


@pytest.mark.parametrize(
    ("text", "traced", "links"),
    [
        (f"SELECT input1.name {JOIN}", True, [(0, 0), (1, 0)]),
        (f"SELECT * {JOIN}", True, [(1, 0)]),
        (f"SELECT * {JOIN}", False, EVERY_ITEM),
        ("SELECT p.name FROM input1 p", True, EVERY_ITEM),
    ],
)
def test_lineage(text, traced, links):
    assert [(link.input, link.item) for link in query(text, traced=traced)[0].links] == links


def test_lineage_does_not_grow_with_the_square_of_the_inputs():
    rows = query("SELECT * FROM input1", [{"id": 1}] * 1001, traced=False)
    assert rows[5].links == [Link(5)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ATTACH DATABASE 'FILE' AS other", "one SELECT|cannot be read"),
        ("SELECT * FROM input1; DROP TABLE input1", "one SELECT"),
        ("SELECT * FROM CSV('FILE')", "no table"),
        ("SELECT * INTO CSV('FILE') FROM input1", "query"),
        ("SELECT load_extension('FILE')", "load_extension is not supported"),
        ("SELECT * FROM sqlite_master", "no table"),
        ("WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT * FROM n) SELECT * FROM n", "no table n"),
        ("SELECT * FROM input1 WHERE name REGEXP 'a'", "REGEXP"),
    ],
)
def test_a_query_reaches_only_its_inputs(text, cause, tmp_path):
    with pytest.raises(NodeError, match=cause):
        query(text.replace("FILE", str(tmp_path / "file")))
    assert not list(tmp_path.iterdir())


def test_a_long_query_is_stopped(monkeypatch):
    monkeypatch.setattr(sql_query, "TIME_LIMIT_S", 0.05)
    with pytest.raises(NodeError, match="took more than"):
        query("SELECT COUNT(*) FROM input1 a, input1 b, input1 c, input1 d", [{}] * 1000)


@pytest.mark.parametrize(
    ("condition", "count"),
    [("a.kind = b.kind AND a.id = b.id", 30_000), ("LOWER(a.name) = LOWER(b.name)", 6000)],
)
def test_a_join_looks_its_partners_up(condition, count):
    """Trying every pair would run into the time limit."""
    rows = [{"id": at, "kind": 0, "name": f"n{at}"} for at in range(count)]
    text = f"SELECT COUNT(*) AS n FROM input1 a JOIN input2 b ON {condition}"
    assert query(text, rows, rows)[0].json == {"n": count}


def merged(text, version=3.2, **options):
    parameters = {"mode": "combineBySql", "query": text, "options": options}
    return run_on(node("Merge", "merge", version, parameters), PEOPLE, ORDERS)


def test_the_node_takes_expressions_and_parameters():
    text = "SELECT name FROM input1 WHERE id > {{ $json.id }} AND name IN (?, ?)"
    (item,) = merged(text, queryParameters="Bo, ') OR 1=1 --").items()
    assert (item["json"], lineage(item)) == ({"name": "Bo"}, [(0, 1)])


@pytest.mark.parametrize(("version", "items"), [(3.1, [{"success": True}]), (3.2, [])])
def test_no_rows(version, items):
    assert merged("SELECT * FROM input1 WHERE id = 9", version).json() == items
