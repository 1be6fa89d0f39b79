"""Runs a node, and turns what it returns or raises into an outcome for the rules."""

import logging

from msgspec import structs

from ...engine import outcomes
from ...engine.data import Batch
from ...engine.errors import Interruption, Refusal
from ...engine.events import NO_NOTES, Handling, Notes
from ...engine.reasons import ItemsFailed
from ...engine.step import StepKey
from ...nodes.attempt import Result, run_node
from ...nodes.program import Program
from ...nodes.sdk.body_host import BodyCanceled
from ...nodes.sdk.context import Context
from ...nodes.sdk.errors import Failure, NodeError, UnavailableError, UnsupportedError
from ...nodes.sdk.host import Payloads
from ...nodes.sdk.threads import MANY_ITEMS, empty_slowly, in_thread, in_thread_if, large_work
from ...nodes.sdk.values import Value, is_object, stringify

NodeOutcome = outcomes.Returned | outcomes.Threw | outcomes.Cancel

logger = logging.getLogger("stepfold")


async def outcome_of(program: Program, context: Context, handling: Handling) -> NodeOutcome:
    """Raises `UnavailableError` if this process lacks something that the node needs."""
    if not context.is_large:
        return await _outcome(program, context, handling)
    with large_work:
        outcome = await _outcome(program, context, handling)
        await in_thread(context.free)
        return outcome


def threw(step: StepKey, error: Exception, payloads: Payloads) -> outcomes.Threw:
    failure = payloads.write_json(_failure_of(error))
    if isinstance(error, NodeError):
        return outcomes.Threw(step, failure, is_final=error.is_final, causes=error.causes)
    return outcomes.Threw(step, failure)


async def _outcome(program: Program, context: Context, handling: Handling) -> NodeOutcome:
    node, payloads = context.node, context.run.payloads
    try:
        result = await run_node(program, context, handling)
        if result.outputs is None:
            return _returned(context, result, None)
        outputs: list[Batch] = []
        for items in result.outputs:
            outputs.append(await payloads.store_items(items))
            if len(items) > MANY_ITEMS:
                await in_thread(empty_slowly, [items])
        return _returned(context, result, tuple(outputs))
    except UnavailableError:
        raise
    except BodyCanceled as canceled:
        return outcomes.Cancel(str(canceled), force=True)
    except Exception as error:
        failed = threw(node.name, error, payloads)
    passed_on: tuple[Batch, ...] = ()
    if node.continues_on_error:
        items = await in_thread_if(context.is_large, context.copy_of, context.fed[0])
        passed_on = (await payloads.store_items(items),)
    console = payloads.write_json(context.console) if context.console else None
    return structs.replace(failed, passed_on=passed_on, notes=Notes(console=console))


def _returned(
    context: Context, result: Result, outputs: tuple[Batch, ...] | None
) -> outcomes.Returned:
    notes = _notes(context)
    if not result.errors or context.final_items >= {item for item, _ in result.errors}:
        return outcomes.Returned(context.node.name, outputs, notes)
    rejected = {item for item, _ in result.errors} - context.failed_items
    failed = ItemsFailed(len(result.errors), tuple(sorted(rejected)))
    first = context.run.payloads.write_json(Failure(_message_of(result.errors[0][1])))
    return outcomes.Returned(context.node.name, outputs, notes, failed, first)


def _notes(context: Context) -> Notes:
    if context.memory is None and context.labels is None and not context.console:
        return NO_NOTES
    write = context.run.payloads.write_json
    return Notes(
        None if context.memory is None else write(context.memory),
        context.has_items_left,
        None if context.labels is None else write(context.labels),
        write(context.console) if context.console else None,
    )


def _failure_of(error: BaseException) -> Failure:
    match error:
        case BaseExceptionGroup():
            causes: tuple[BaseException, ...] = error.exceptions  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]
            return _failure_of(causes[0])
        case Interruption():
            raise error
        case NodeError():
            return error.failure
        case UnsupportedError() | Refusal():
            return Failure(str(error))
        case RecursionError():
            return Failure("The data is nested too deeply")
        case _:
            logger.debug("A node raised an unexpected error", exc_info=error)
            return Failure(f"{type(error).__name__}: {error}")


def _message_of(error: Value) -> str:
    message = error.get("message", error) if is_object(error) else error
    return message if isinstance(message, str) else stringify(message)
