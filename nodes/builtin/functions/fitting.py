"""Tells a value that never fitted its type from one that has ceased to fit as the code changed.

The workflow and the log keep a schema of the type as it was. So this needs none of the old code.
"""

from ...sdk.errors import MisfitError, NodeError
from ...sdk.functions import Arguments, Function
from ...sdk.host import RunView
from ...sdk.values import JsonObject, Value
from . import is_built, needed


def why_unfit(schema: JsonObject | None, value: Value) -> str | None:
    """None does not prove that the value fits, since a schema says only what is certain."""
    if not schema:
        return None
    import jsonschema_rs

    validator = jsonschema_rs.Draft202012Validator(schema, validate_formats=False, offline=True)
    fault = next(iter(validator.iter_errors(value)), None)
    return fault and f"{'.'.join(map(str, fault.instance_path))}: {fault.message}".removeprefix(
        ": "
    )


def arguments_for(
    run: RunView,
    function: Function,
    value: Value,
    schema: JsonObject | None,
    *,
    has_fitted: bool = False,
) -> Arguments:
    """In a built workflow the value was made for this function. If the code may have changed
    since, that must not pass for a failure of the business. A file's items come from outside."""
    try:
        return function.spread(value)
    except ValueError as error:
        why = f"The value does not fit {function.name}'s parameters: {error}"
    may_have_changed = is_built(run.workflow) and not run.is_where_it_began
    if has_fitted or (may_have_changed and not why_unfit(schema, value)):
        raise MisfitError(needed(function.name), why, found=function.name)
    failure = NodeError(why)
    failure.is_final = True
    raise failure
