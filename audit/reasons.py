"""Puts the reasons of decisions into plain words."""

from ..engine import reasons as r
from .phrases import counted, duration, inputs_named


def why_skipped(reason: r.SkipReason) -> str:
    match reason:
        case r.NoInput():
            return "its first input is empty"
        case r.OutsideUntil():
            return f"it does not lead to {reason.until}, where the run was to stop"
        case r.ReturnedNull():
            return "it returned nothing, which ends its branch"
        case r.InputsNotReady():
            return f"it has {reason.given} of its {reason.connected} inputs"


def why_released(reason: r.NothingElseToRun) -> str:
    needs = f", and it needs only {_required(reason.required)}" if reason.required else ""
    left = "nothing that could feed it" if reason.is_early else "nothing else"
    return f"without {inputs_named(reason.missing)}: {left} is left to run{needs}"


def why_deferred(node: str, reason: r.TurnReason, *, is_past: bool = False) -> str:
    comes, may, has, is_ = (
        ("came", "might", "had", "was") if is_past else ("comes", "may", "has", "is")
    )

    def earlier(other: str, cause: str) -> str:
        if other == cause:
            return f"{other}, which {comes} first and {has} not finished"
        return f"{other}, which {may} come first, after {cause}"

    match reason:
        case r.NoRoom():
            return f"the workflow allows {counted(reason.limit, 'open step')} at a time"
        case r.EarlierRun():
            whose = "it" if reason.node == node else f"its tool {reason.node}"
            since = "" if reason.cause == reason.node else f", after {reason.cause}"
            return f"another run of {whose} {comes} first{since}"
        case r.ReadsNode():
            return f"it reads {earlier(reason.node, reason.cause)}"
        case r.ReadByNode():
            return f"it is read by {earlier(reason.node, reason.cause)}"
        case r.SharesState():
            return f"it shares {reason.what} with {earlier(reason.node, reason.cause)}"
        case r.JoinMayBeFed() if reason.node != node:
            return f"{reason.cause} {may} yet feed {reason.node}, which could be released before it"
        case r.JoinMayBeFed() if reason.cause == node:
            return f"a delivery from an earlier branch {comes} first"
        case r.JoinMayBeFed():
            return f"{reason.cause}, on an earlier branch, {may} yet feed it"
        case r.AfterFailure():
            return f"{reason.node} {has} failed on an earlier branch"
        case r.AwaitsTurn():
            return f"{reason.cause} {comes} first in n8n's order"
        case r.AwaitsAttempt():
            return f"{reason.node} {is_} still running, and {is_} left to finish"


def why_not_released(reason: r.DeferReason) -> str:
    match reason:
        case r.AncestorWaiting():
            return f"{reason.ancestor}, which leads to it, is waiting too"
        case r.RequiredInputsMissing():
            return f"it needs {_required(reason.required)} and lacks {inputs_named(reason.missing)}"


def why_refused(reason: r.RefuseReason) -> str:
    match reason:
        case r.LinkRetired():
            return "its link is an old one"
        case r.AlreadyAccepted():
            return "it repeats one that was accepted"
        case r.WaitLapsed():
            return f"it may be meant for the earlier wait of {reason.node}, which ended unanswered"
        case r.NoWaitAhead():
            return "the run will not wait for it any more"
        case r.TooManyKept():
            return f"{reason.limit:,} are kept already"


def why_run_is_held(reason: r.HoldReason) -> str:
    match reason:
        case r.WorkflowPaused():
            return f"{reason.by} has paused its workflow"
        case r.Queued():
            return f"its workflow allows {counted(reason.limit, 'run')} at a time"
        case r.CallsInDoubt():
            whose = f" of {reason.node}" if reason.node else ""
            return f"{counted(reason.count, 'call')}{whose} may or may not have arrived"
        case r.RequestChanged():
            call = f"call {reason.ordinal + 1} for item {reason.item}"
            return f"{reason.node or 'its node'} now asks for something else in the place of {call}"
        case r.Suspected():
            return f"its process died {reason.crashes} times here, so it is to be tried in another"
        case r.Unavailable(is_suspect=True):
            return (
                f"its process kept dying at {reason.node}, and the one in which it was to be tried "
                f"apart could not import {reason.missing}. `stepfold release` lets it go on in "
                "your own process"
            )
        case r.Unavailable():
            return f"{reason.node} needs {reason.missing}, which the process does not have"
        case r.CodeChanged(expected=None):
            return f"a stored value no longer fits the types of {reason.found or reason.node}"
        case r.CodeChanged():
            found = f"asks for {reason.found}" if reason.found else "does not ask for it"
            other = " with other arguments" * (reason.found == reason.expected)
            return (
                f"the code of {reason.node} no longer fits its log, which has {reason.expected} "
                f"as step {reason.step}. The code now {found}{other}"
            )
        case r.Restored():
            return "it comes from a backup, and may have gone on since"
        case r.Imported():
            return "it was imported, and may be going on elsewhere"


def how_to_mend(reason: r.CodeChanged) -> str:
    if reason.expected is None:
        return "Mend the code, so that its types take what is stored"
    return 'Mend the code, or put the change under `if flow.patched("name")`'


def why_finished(reason: r.FinishReason) -> str:
    match reason:
        case r.NothingLeft():
            return "nothing is left to run"
        case r.NodeFailed():
            return f"{reason.node} failed"
        case r.LastNodeFailed():
            return f"{reason.node} failed, and no node came after it"
        case r.KilledItsProcess():
            how = "signal" if reason.exit_code < 0 else "exit status"
            return f"it kills its process, also when tried alone ({how} {abs(reason.exit_code)})"
        case r.EndlessLoop():
            return f"{reason.node} came up twice without the inputs it needs, an endless loop"
        case r.TooManySteps():
            return f"it reached the limit of {reason.limit:,} steps (see --max-steps)"
        case r.TimedOut():
            return f"it ran past the workflow's time limit of {duration(reason.limit_ms)}"
        case r.Canceled():
            return f"{reason.by} canceled it"


def _required(required: int | tuple[int, ...]) -> str:
    return counted(required, "input") if isinstance(required, int) else inputs_named(required)


def ahead_of_sibling(reason: r.DepthFirst) -> str:
    why = why_ahead(reason)
    return why and f", ahead of {reason.sibling}: it {why}"


def why_ahead(reason: r.DepthFirst) -> str:
    """Empty if the node has no sibling behind it."""
    if reason.position is None or reason.sibling_position is None:
        return ""
    (x, y), (other_x, other_y) = reason.position, reason.sibling_position
    if y != other_y:
        return f"is higher on the canvas (y {y:g} against {other_y:g})"
    if x != other_x:
        return f"is further left at the same height (x {x:g} against {other_x:g})"
    return "has the same position and is connected later"
