from ....engine.workflow import Node, Ports
from ...sdk.errors import UnsupportedError
from ...sdk.parameters import Parameters, fixed_choice
from ...sdk.values import JsonObject, is_truthy, to_number
from .failures import unknown_choice
from .joins import Join, Joining
from .json_template import split
from .merge_modes import (
    AllCombinations,
    Append,
    ByFields,
    ByPosition,
    ByPositionOfTwo,
    ChooseBranch,
)
from .merge_sql import DEFAULT_QUERY, BySql

MAX_INPUTS = 100

_WAYS: dict[str, type[Joining]] = {"append": Append, "chooseBranch": ChooseBranch}
_COMBINATIONS_V2: dict[str, type[Joining]] = {
    "mergeByFields": ByFields,
    "mergeByPosition": ByPositionOfTwo,
    "multiplex": AllCombinations,
}
_COMBINATIONS_V3: dict[str, type[Joining]] = {
    "combineByFields": ByFields,
    "combineByPosition": ByPosition,
    "combineAll": AllCombinations,
}
_NEED_NO_PARAMETERS = ("combineAll", "combineByPosition")


def _with_whole_mode(node: Node) -> JsonObject:
    """n8n also takes a way to combine as the mode. It then hides every other parameter."""
    if node.version >= 3 and (way := node.parameters.get("mode")) in _NEED_NO_PARAMETERS:
        return {"mode": "combine", "combineBy": way}
    return dict(node.parameters)


def _way(node: Node) -> tuple[type[Joining], JsonObject]:
    """How the node joins, and the parameters that its version shows for that."""
    raw = _with_whole_mode(node)
    names = raw.pop("fieldsToMatchString", "")
    others = ["combine"] if node.version < 3 else ["combine", "combineBySql"]
    mode = fixed_choice(raw, "mode", "append", [*_WAYS, *others])
    if mode in _WAYS:
        return _WAYS[mode], raw
    if mode == "combineBySql":
        return BySql, raw | {"query": split(f"={raw.get('query', DEFAULT_QUERY)}")}
    if node.version < 3:
        way = fixed_choice(raw, "combinationMode", "mergeByFields", _COMBINATIONS_V2)
        return _COMBINATIONS_V2[way], raw
    if not is_truthy(raw.get("advanced")):
        raw |= {"fieldsToMatchString": names or "", "mergeByFields": {}}
    way = fixed_choice(raw, "combineBy", "combineByFields", _COMBINATIONS_V3)
    return _COMBINATIONS_V3[way], raw


def _unknown_choice(node: Node) -> str | None:
    raw, is_old = node.parameters, node.version < 3
    if raw.get("mode") == "chooseBranch":
        return unknown_choice(
            raw,
            chooseBranchMode=("waitForBoth" if is_old else "waitForAll",),
            output=("input1", "input2", "empty") if is_old else ("specifiedInput", "empty"),
        )
    if is_old and raw.get("mode") == "combine":
        return unknown_choice(raw, combinationMode=_COMBINATIONS_V2)
    return unknown_choice(raw, mode=("append",)) if is_old else None


def _input_count(node: Node) -> float:
    raw = _with_whole_mode(node)
    takes_two = raw.get("mode") == "combine" and raw.get("combineBy") != "combineByPosition"
    return 2 if node.version < 3 or takes_two else to_number(raw.get("numberInputs") or 2)


class Merge(Join):
    """Appends its inputs, combines them by fields, position or SQL, or chooses one of them.

    Matching fields compares types too, unless Fuzzy Compare is on. Where combined items share a
    field, objects and arrays are merged deeply and the last input wins, unless Clash Handling
    says otherwise. One run makes at most 1,000,000 items.

    The SQL mode runs one `SELECT` over the tables `input1`, `input2` and so on, with joins,
    groups, subqueries, `WITH` and `UNION`. Nested fields are read as `a->b`, and each `?` takes
    a query parameter. A query can read only its inputs, and is stopped after 30 s. It fails with
    an error if it uses a window function, `REGEXP`, a `NATURAL`, `SEMI` or `ANTI` join, a
    JavaScript method, or one of n8n's rarer functions, such as `DATEDIFF` and `MEDIAN`. A `RIGHT`
    or `FULL` join needs SQLite 3.39 or later.

    Some queries give SQL's usual answer where n8n does not. `MIN` and `MAX` work on text, `SUM`
    adds numbers that are written as text, a column of a joined table needs no table name,
    `HAVING` may use an alias, and `LIMIT 0` gives no rows. `UNION` gives the rows of its first
    `SELECT` first. `GROUP BY` tells `1` from `"1"`, and puts null and missing values in one group.
    """

    title = "Merge"
    versions = (2, 2.1, 3, 3.1, 3.2)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if not 2 <= _input_count(node) <= MAX_INPUTS:
            raise UnsupportedError(f"numberInputs must be a number from 2 to {MAX_INPUTS}")
        self.unknown = _unknown_choice(node)
        if not self.unknown:
            self.joining = Parameters(*_way(node))

    @classmethod
    def ports(cls, node: Node) -> Ports:
        count = _input_count(node)
        return Ports(
            inputs=int(count) if 2 <= count <= MAX_INPUTS else 2,
            required=(0, 1) if node.parameters.get("mode") == "chooseBranch" else 1,
        )
