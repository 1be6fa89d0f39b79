"""The lines that tell of a run while it goes on in the foreground."""

from collections import Counter

from ..audit.chats import chat_text
from ..audit.phrases import counts, duration
from ..audit.python_steps import role_of
from ..audit.words import describe
from ..engine import events as e
from ..engine import reasons
from ..engine.data import Millis
from ..engine.workflow import NodeName
from ..runs.run import StoredRun
from .terminal import note

FIRST_LINES = 5
"""A body may request thousands of steps. After so many lines of a kind, they are thinned out."""
FIRST_LINES_IN_ALL = 50
THINNED_MS = 1000

_COLOURS = {"✗": "red", "↻": "yellow", "…": "cyan"}

_Kind = tuple[NodeName, str]
"""A node, and the mark that its line begins with."""


class Progress:
    def __init__(self) -> None:
        self._seen = Counter[_Kind]()
        self._shown = self._left_out = 0
        self._shown_at: Millis = 0

    def show(self, run: StoredRun, entries: list[e.Entry]) -> None:
        is_reused = False
        for entry in e.own_entries(entries):
            match event := entry.event:
                case e.AttemptStarted(handling="reused"):
                    is_reused = True
                case e.TaskRecorded() if is_reused:
                    is_reused = False
                    note(f"= {event.node:<28} out {counts(event.outputs):<6} reused")
                case e.TaskRecorded(error=None) if role := role_of(run, event.node):
                    is_caught = role == "function" and any(each.count for each in event.outputs[1:])
                    self._tell(run, entry, "✗" if is_caught else "✓")
                case e.TaskRecorded(error=None):
                    _show_console(run, event.notes.console)
                    out, took = counts(event.outputs), duration(event.took_ms)
                    note(f"✓ {event.node:<28} out {out:<6} {took}")
                case e.TaskRecorded():
                    _show_console(run, event.notes.console)
                    self._tell(run, entry, "✗")
                case e.AttemptFailed():
                    _show_console(run, event.console)
                    self._tell(run, entry, "↻")
                case e.Replied(is_partial=False) if chat_text(run, event):
                    self._tell(run, entry, "…")
                case e.ResultDeferred(result=e.TaskRecorded(error=str())):
                    note(f"… {describe(run, entry)}", "red")
                case e.NodeDeferred(reason=reasons.NoRoom() | reasons.JoinMayBeFed()):
                    pass  # these are routine
                case (
                    e.NodeDeferred()
                    | e.RunSuspended(awaits="time" | "callback" | "rate")
                    | e.StepAbandoned()
                    | e.SignalDropped()
                    | e.CancelRequested()
                    | e.RunRecovered()
                    | e.RunForked()
                ):
                    self._tell(run, entry, "…")
                case _:
                    pass

    def end(self) -> None:
        """Tells of the lines that have been left out."""
        if self._left_out:
            note(f"  ({self._left_out:,} more lines like these. `stepfold history` has them all)")
        self._left_out = 0

    def _tell(self, run: StoredRun, entry: e.Entry, mark: str) -> None:
        event = entry.event
        if isinstance(event, e.StepEvent) and event.step:
            kind = getattr(event, "node", ""), mark
            self._seen[kind] += 1
            is_among_first = self._seen[kind] <= FIRST_LINES and self._shown < FIRST_LINES_IN_ALL
            if not is_among_first and entry.at - self._shown_at < THINNED_MS:
                self._left_out += 1
                return
            self._shown, self._shown_at = self._shown + 1, entry.at
        else:
            self.end()
        note(f"{mark} {describe(run, entry)}", _COLOURS.get(mark))


def _show_console(run: StoredRun, console: str | None) -> None:
    for printed in run.payloads.console(console):
        for line in printed.split("\n"):
            note(f"  │ {line}")
