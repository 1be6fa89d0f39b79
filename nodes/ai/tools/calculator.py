import ast
import math
from collections.abc import Callable, Sequence

from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.values import to_text
from ..messages import ToolCall, ToolDefinition
from .tool import Tool, response, text_schema, tool_name

MAX_LENGTH = 2000
DIGITS = 15
"""As many as a float keeps, so that 0.1 + 0.2 is 0.3."""

_OPERATORS: dict[type[ast.AST], Callable[[float, float], float]] = {
    ast.Add: float.__add__,
    ast.Sub: float.__sub__,
    ast.Mult: float.__mul__,
    ast.Div: float.__truediv__,
    ast.Mod: math.fmod,
    ast.Pow: math.pow,
}
_FROM_MATH = "sqrt cbrt pow exp log log2 log10 sin cos tan asin acos atan floor ceil"
_FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in _FROM_MATH.split()},
    "abs": math.fabs,
    "ln": math.log,
    "max": max,
    "min": min,
}
_CONSTANTS = {"pi": math.pi, "e": math.e}

DESCRIPTION = (
    "Works out an arithmetic expression. It knows + - * / % ^, brackets, pi, e, "
    f"and these functions, in radians: {', '.join(_FUNCTIONS)}. log is the natural logarithm."
)


class Calculator(Tool):
    """Works out arithmetic. Nothing that the model writes is run as code."""

    title = "Calculator"
    versions = (1,)

    async def definitions(self, context: Context, index: int) -> Sequence[ToolDefinition]:
        return [ToolDefinition(tool_name(self.node.name), DESCRIPTION, text_schema())]

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        return response(calculate(call.arguments["input"]))


def calculate(expression: str) -> str:
    if len(expression) > MAX_LENGTH:
        raise NodeError(f"The expression is longer than {MAX_LENGTH:,} characters")
    try:
        result = _value(ast.parse(expression.strip().lower().replace("^", "**"), mode="eval").body)
    except (
        SyntaxError,
        ArithmeticError,
        ValueError,
        TypeError,
        RecursionError,
        MemoryError,
    ) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        raise NodeError(f"The expression cannot be worked out: {cause}") from None
    return to_text(result if result.is_integer() else float(f"{result:.{DIGITS}g}"))


def _value(part: ast.expr) -> float:
    """Floats only, so that no power takes long."""
    match part:
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.Name(name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.UnaryOp(ast.UAdd(), operand):
            return _value(operand)
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left), _value(right))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            return float(_FUNCTIONS[name](*map(_value, arguments)))
        case _:
            raise ValueError(f"{ast.unparse(part)} is not arithmetic")
