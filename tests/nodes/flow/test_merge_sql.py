import json
from pathlib import Path

import pytest

from stepfold.nodes.builtin.flow import sql_query
from stepfold.nodes.sdk.errors import NodeError
from stepfold.nodes.sdk.items import Item, Link
from support import node
from support.inputs import lineage, run_on

PEOPLE = [
    {"id": 1, "name": "Ada", "ok": True, "team": "red", "born": "1990-03-05"}
    | {"home": {"town": "Riga"}, "tags": ["a", "b"]},
    {"id": 2, "name": "Bo", "ok": False, "team": "blue", "born": "1985-11-20", "home": None},
    {"id": 3, "name": "cy", "team": "red"},
    {"id": None, "name": "Di", "team": None},
]
ORDERS = [
    {"who": 1, "price": 10, "item": "pen"},
    {"who": "1", "price": 5, "item": "ink"},
    {"who": 2, "price": 2.5, "item": "pen"},
    {"who": 9, "price": None, "item": "cap"},
    {"who": None, "price": 7},
    {"price": 1, "item": "nib"},
]
JOIN = "FROM input1 JOIN input2 ON input1.id = input2.who"

CASES = Path(__file__).with_name("merge_sql_cases.jsonl")
"""What n8n 2.40.7 answered with PEOPLE and ORDERS as its inputs.

`from` names the items that each row is paired with: "a0" is the first person, "b2" the third order.
"""
RECORDED = [json.loads(line) for line in CASES.read_text().splitlines()]


def merged(text, version=3.2, **options):
    parameters = {"mode": "combineBySql", "query": text, "options": options}
    return run_on(node("Merge", "merge", version, parameters), PEOPLE, ORDERS)


def query(text, first=PEOPLE, second=ORDERS, traced=True):
    tables = {
        f"input{index + 1}": [Item(row, [Link(at, index)]) for at, row in enumerate(rows)]
        for index, rows in enumerate((first, second))
    }
    return sql_query.run_query(text, tables, (), traced)


def origins(item):
    names = " ".join(f"{'ab'[index]}{at}" for index, at in lineage(item))
    return "all" if names == "a0 a1 a2 a3 b0 b1 b2 b3 b4 b5" else names


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["query"])
def test_a_query_gives_what_n8n_gave(case):
    done = merged(case["query"], case.get("version", 3.2), **case.get("options", {}))
    if case.get("fails"):
        assert (done.status, done.order[-1]) == ("error", "Merge")
    else:
        # As text, since Python takes True for 1.
        assert json.dumps(done.json(), sort_keys=True) == json.dumps(case["rows"], sort_keys=True)
        assert [origins(item) for item in done.items()] == case["from"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("SELECT MAX(born) AS last FROM input1", [{"last": "1990-03-05"}]),
        ("SELECT SUM(who) AS s FROM input2", [{"s": 13}]),
        (f"SELECT name, price {JOIN} LIMIT 1", [{"name": "Ada", "price": 10}]),
        ("SELECT a.id FROM input1 a JOIN input1 b USING (name) LIMIT 1", [{"id": 1}]),
        (
            "SELECT team, COUNT(*) AS n FROM input1 GROUP BY team HAVING n > 1",
            [{"team": "red", "n": 2}],
        ),
        ("SELECT COUNT(*) AS n FROM input2 GROUP BY who", [{"n": n} for n in (1, 1, 1, 1, 2)]),
        ("SELECT name FROM input1 WHERE NOT id IN (1)", [{"name": "Bo"}, {"name": "cy"}]),
        ("SELECT name FROM input1 LIMIT 0", []),
        ("SELECT * FROM input1 UNION ALL SELECT * FROM input2", PEOPLE + ORDERS),
        (
            "SELECT name FROM input1 UNION SELECT item FROM input2 WHERE price > 2 AND who > 0",
            [{"name": each} for each in ("Ada", "Bo", "cy", "Di", "pen", "ink")],
        ),
    ],
)
def test_a_query_gives_the_usual_answer_where_n8n_does_not(text, rows):
    assert [item.json for item in query(text)] == rows


@pytest.mark.parametrize(
    "values",
    ["1, 2, NULL", "SELECT who AS w FROM input2", "SELECT who FROM input2 UNION SELECT NULL"],
)
def test_a_null_among_the_values_of_not_in_drops_no_row(values):
    rows = query(f"SELECT id FROM input1 WHERE id NOT IN ({values})")
    assert [item.json for item in rows] == [{"id": 3}]


def test_the_translation_does_not_double_with_each_nested_condition():
    nested = "(" * 16 + "id" + " BETWEEN 0 AND 2)" * 16
    assert query(f"SELECT {nested} AS inside FROM input1")[0].json == {"inside": True}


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
    ("join", "count"),
    [
        ("JOIN input2 b ON a.kind = b.kind AND a.id = b.id", 30_000),
        ("JOIN input2 b ON LOWER(a.name) = LOWER(b.name)", 6000),
        ("FULL OUTER JOIN input2 b ON a.id = b.id", 30_000),
    ],
)
def test_a_join_looks_its_partners_up(join, count):
    """Trying every pair would run into the time limit."""
    rows = [{"id": at, "kind": 0, "name": f"n{at}"} for at in range(count)]
    text = f"SELECT COUNT(*) AS n FROM input1 a {join}"
    assert query(text, rows, rows)[0].json == {"n": count}


@pytest.mark.parametrize("join", ["RIGHT JOIN", "FULL OUTER JOIN", "OUTER JOIN"])
def test_a_join_that_an_old_sqlite_lacks_is_named(monkeypatch, join):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 38, 5))
    assert query("SELECT * FROM input1 LEFT JOIN input2 ON input1.id = input2.who")
    with pytest.raises(NodeError, match=r"JOIN needs SQLite 3\.39"):
        query(f"SELECT * FROM input1 {join} input2 ON input1.id = input2.who")
