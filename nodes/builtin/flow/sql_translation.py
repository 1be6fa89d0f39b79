"""Turns a SELECT over items, in the dialect that n8n reads, into one that SQLite can run.

Items have no schema, and their fields' names are case-sensitive. So each table of a query gets
a SQLite table of its own, with a row's position and one column for each field that is read.
"""

import re
import sqlite3
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, ClassVar, cast

from sqlglot import Dialect, TokenType, exp, parser, tokens
from sqlglot.errors import SqlglotError

from ...sdk.errors import NodeError
from ...sdk.items import Item
from .sql_values import AGGREGATES, ALLOWED, FALSE, TRUE

Path = tuple[str, ...]
Tree = Any
"""A node of sqlglot's syntax tree, whose parts are not typed."""

_PLACEHOLDER = TokenType.PLACEHOLDER


class _ItemSql(Dialect):
    class Tokenizer(tokens.Tokenizer):
        QUOTES: ClassVar = ["'", '"']
        IDENTIFIERS: ClassVar = ["`", ("[", "]")]
        STRING_ESCAPES: ClassVar = ["'", "\\"]
        KEYWORDS: ClassVar = {
            **tokens.Tokenizer.KEYWORDS,
            "->": TokenType.DOT,
            "TOP": TokenType.TOP,
        }

    class Parser(parser.Parser):
        """Functions keep the names that they were written with."""

        FUNCTIONS: ClassVar[Any] = {}
        FUNCTION_PARSERS: ClassVar[Any] = {
            "CAST": cast(Any, parser.Parser).FUNCTION_PARSERS["CAST"]
        }
        NO_PAREN_FUNCTIONS: ClassVar[Any] = {}


def parse(query: str) -> Tree:
    """Each `?` becomes `:p0`, `:p1` and so on."""
    dialect = _ItemSql()
    try:
        marks = [
            token.start for token in dialect.tokenize(query) if token.token_type is _PLACEHOLDER
        ]
        pieces = [query[start + 1 : end] for start, end in pairwise([-1, *marks, len(query)])]
        named = pieces[0] + "".join(f":p{at} {piece}" for at, piece in enumerate(pieces[1:]))
        statements = [statement for statement in dialect.parse(named) if statement]
    except SqlglotError as error:
        raise NodeError(f"The query cannot be read: {str(error).splitlines()[0]}") from None
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise NodeError("The query must be one SELECT")
    return statements[0]


class Table:
    def __init__(self, name: str, sql_name: str, items: Sequence[Item]) -> None:
        self.name = name
        self.sql_name = sql_name
        self.items = items
        self.columns: dict[tuple[Path, bool], str] = {}
        """By the field's path, and whether the column holds it as text, to join on."""
        self.keys: set[str] = set()
        """The SQL of each value that gets an index."""

    @cached_property
    def fields(self) -> set[str]:
        return {name for item in self.items for name in item.json}

    def column(self, path: Path, as_key: bool = False) -> Tree:
        name = self.columns.setdefault((path, as_key), f"c{len(self.columns)}")
        return exp.column(name, self.sql_name)


def _path(tree: Tree) -> Path:
    if isinstance(tree, exp.Dot):
        return (*_path(tree.this), tree.expression.name)
    return tuple(part.name for part in tree.parts)


def is_field(tree: Tree) -> bool:
    return is_field(tree.this) if isinstance(tree, exp.Dot) else isinstance(tree, exp.Column)


def locate(field: Tree, scope: Sequence[Table]) -> tuple[Table, Path]:
    """The table that a field belongs to, and its path there."""
    path = _path(field)
    head, rest = path[0], path[1:]
    for table in scope:
        if rest and table.name == head:
            return table, rest
    holder = next((table for table in scope if head in table.fields), None)
    if not scope or (holder is None and re.fullmatch(r"input\d+", head)):
        raise NodeError(f"The query reads {'.'.join(path)}, but not from a table that it names")
    return holder or scope[0], path


def sources_of(select: Tree) -> list[Tree]:
    """Its FROM and its JOINs."""
    return list(filter(None, (select.args.get("from_"), *(select.args.get("joins") or ()))))


def output_name(column: Tree, scope: Sequence[Table]) -> str:
    if isinstance(column, exp.Alias):
        return column.alias
    if is_field(column):
        return "->".join(locate(column, scope)[1])
    return column.sql(dialect=_ItemSql)


_OPERATORS: dict[type, str] = {
    exp.Add: "js_add",
    exp.GT: "js_gt",
    exp.GTE: "js_gte",
    exp.LT: "js_lt",
    exp.LTE: "js_lte",
}


def _call(name: str, *arguments: Tree) -> Tree:
    return exp.Anonymous(this=name, expressions=list(arguments))


def _blob(value: bytes) -> Tree:
    return exp.HexString(this=value.hex())


class Translator:
    def __init__(self, items_of: Callable[[Tree], Sequence[Item]]) -> None:
        self._items_of = items_of
        self.tables: list[Table] = []

    def bind(self, select: Tree) -> list[Table]:
        """Puts a new table in the place of each one that the SELECT reads."""
        bound: list[Table] = []
        for clause in sources_of(select):
            source = clause.this
            table = Table(source.alias_or_name, f"t{len(self.tables)}", self._items_of(source))
            clause.set("this", exp.table_(table.sql_name))
            bound.append(table)
            self.tables.append(table)
        return bound

    def value(self, tree: Tree, scope: Sequence[Table]) -> Tree:
        """As `translate`, for a value that is output: a condition gives a boolean."""
        is_condition = isinstance(tree.unnest(), exp.Predicate | exp.And | exp.Or | exp.Not)
        tree = self.translate(tree, scope)
        return exp.cast(tree, exp.DataType.Type.BLOB) if is_condition else tree

    def parts(self, tree: Tree, scope: Sequence[Table]) -> Tree:
        exp.replace_children(tree, partial(self.translate, scope=scope))
        return tree

    def translate(self, tree: Tree, scope: Sequence[Table]) -> Tree:
        if isinstance(tree, exp.Select):
            return self.parts(tree, [*self.bind(tree), *scope])
        if is_field(tree):
            table, path = locate(tree, scope)
            return table.column(path)
        if isinstance(tree, exp.Join):
            return self._join(tree, scope)
        if isinstance(tree, exp.Boolean) and not isinstance(tree.parent, exp.Is):
            return _blob(TRUE if tree.this else FALSE)
        if isinstance(tree, exp.Anonymous) and tree.name.lower() not in ALLOWED:
            raise NodeError(f"The SQL function {tree.name} is not supported")
        if isinstance(tree, exp.Window | exp.With | exp.RegexpLike):
            raise NodeError("OVER, REGEXP, and WITH inside a condition, are not supported")
        tree = self.parts(tree, scope)
        if isinstance(tree, exp.EQ):
            self._index(tree)
        return _with_javascript_meaning(tree)

    def _index(self, equality: Tree) -> None:
        """An equality between two tables is looked up, where it would be tried on all pairs."""
        sides = equality.this, equality.expression
        owners = [{column.table for column in side.find_all(exp.Column)} for side in sides]
        if all(len(names) == 1 for names in owners) and owners[0] != owners[1]:
            for side, (name,) in zip(sides, owners, strict=True):
                if not any(map(_varies, side.walk())):
                    key = side.copy().transform(_unqualified).sql(dialect="sqlite")
                    next(table for table in self.tables if table.sql_name == name).keys.add(key)

    def _join(self, join: Tree, scope: Sequence[Table]) -> Tree:
        if join.method or join.kind in ("SEMI", "ANTI"):
            raise NodeError("Write each join as JOIN ... ON")
        if using := join.args.get("using"):
            at = [table.sql_name for table in scope].index(join.this.name)
            left, right = scope[at - 1].name, scope[at].name
            pairs = (exp.column(key.name, left).eq(exp.column(key.name, right)) for key in using)
            join.set("using", None)
            join.set("on", exp.and_(*pairs))
        if join.kind == "OUTER" and not join.side:
            join.set("side", "FULL")
        if join.side in ("RIGHT", "FULL") and sqlite3.sqlite_version_info < (3, 39):
            raise NodeError(
                f"A {join.side} JOIN needs SQLite 3.39 or later, and Python has"
                f" {sqlite3.sqlite_version}",
                description="Write it with LEFT JOIN, or use a Python that has a newer SQLite.",
            )
        on = join.args.get("on")
        sides = [on.this, on.expression] if isinstance(on, exp.EQ) else []
        if not sides or not all(map(is_field, sides)):
            return self.parts(join, scope)
        # A join on one field compares it as text, as in n8n: 1 matches "1", and null null.
        for side in sides:
            table, path = locate(side, scope)
            side.replace(table.column(path, as_key=True))
        self._index(on)
        return join


def _varies(tree: Tree) -> bool:
    """Whether it depends on more than its row, and so cannot be indexed."""
    is_aggregate = isinstance(tree, exp.Anonymous) and tree.name.lower() in AGGREGATES
    return is_aggregate or isinstance(tree, exp.Query | exp.Placeholder)


def _unqualified(tree: Tree) -> Tree:
    return exp.column(tree.name) if isinstance(tree, exp.Column) else tree


def _listed(tree: Tree) -> list[Tree]:
    """The values to the right of an IN, or the columns that its subquery gives."""
    if isinstance(tree, exp.SetOperation):
        return _listed(tree.this) + _listed(tree.expression)
    inner = tree.this if isinstance(tree, exp.Subquery) else tree.args.get("query")
    return _listed(inner) if inner else [each.unalias() for each in tree.expressions]


def _with_javascript_meaning(tree: Tree) -> Tree:
    if type(tree) in _OPERATORS:
        return _call(_OPERATORS[type(tree)], tree.this, tree.expression)
    if isinstance(tree, exp.Between):
        return _call("js_between", tree.this, tree.args["low"], tree.args["high"])
    if isinstance(tree, exp.In):
        # In SQLite, one NULL in the list makes NOT IN drop every row. No value is an empty blob.
        for value in _listed(tree):
            value.replace(_call("coalesce", value.copy(), _blob(b"")))
    if isinstance(tree, exp.Not) and not isinstance(tree.this, exp.In):
        return exp.Not(this=_call("coalesce", tree.this, exp.Literal.number(0)))
    if isinstance(tree, exp.DPipe):
        return _call("concat", tree.this, tree.expression)
    if isinstance(tree, exp.Anonymous) and tree.name.lower() == "sum":
        no_rows = _call("count", exp.Star()).eq(0)
        return _call("iif", no_rows, exp.Literal.number(0), tree.copy())
    if isinstance(tree, exp.Cast) and tree.to.is_type(*exp.DataType.TEXT_TYPES):
        return _call("js_text", tree.this)
    if isinstance(tree, exp.Cast) and not tree.to.is_type(*exp.DataType.NUMERIC_TYPES):
        raise NodeError("CAST is supported only to text and to numbers")
    return tree
