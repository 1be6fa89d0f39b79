"""Says how the work of one step's node differs from the recorded step.

Nearly always the node does just what it did, and is run once. Otherwise the recorded version of
the node is run beside it, as `noise.py` explains.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct, structs

from ...engine import outcomes
from ...engine.data import Millis
from ...nodes.builtin.triggers import is_trigger
from ..drive.results import NodeOutcome
from . import words
from .differences import Difference
from .exchanges import Exchange
from .n8n_results import as_n8n_keeps_it
from .noise import Noise, is_same
from .performance import Performance, outcome_with, plain_result, with_values
from .performer import Performer, Place, Setting
from .recording import Result, Visit


class Verdict(Struct):
    outcome: NodeOutcome | None
    """None ends the branch."""
    differences: list[Difference] = []
    is_taken_from_log: bool = False
    is_past_the_log: bool = False
    ends_at: Millis = 0
    is_in_doubt: bool = False
    """It is taken from the log although it gave something else, and the state that runs share
    does not account for that."""


class Judge:
    """Of one try."""

    def __init__(self, setting: Setting, place: Place) -> None:
        self._setting, self._place = setting, place
        self._payloads = setting.recording.payloads
        self._visit, self._node = place.visit, place.step.node
        self._performer = Performer(setting, place)
        self._try, self._seen = self._performer.recorded_try, self._performer.seen
        self._recorded = self._visit and self._visit.result

    async def verdict(self) -> Verdict:
        visit, place = self._visit, self._place
        if visit and (visit.handling == "pinned" or self._is_the_input(visit)):
            return self._from_log()
        if visit and visit.is_reused and place.is_same_work:
            return self._from_log()

        by_place = place.is_same_work and not (visit and visit.answers)
        new = await self._performer.new(by_place=by_place)
        if by_place and self._setting.diverged.keys() & new.host.shared.names_read:
            return await self._as_other_work()
        if new.host.obstacle:
            return self._unrehearsed(new.host.obstacle)
        may_store_anew = not place.is_same_work and bool(new.host.shared.written or self._seen)
        if visit is None or visit.has_body or (self._reproduces(new) and not may_store_anew):
            return self._compared(new, None)
        if by_place:
            return await self._of_same_work(visit, new)

        baseline = await self._performer.old(visit)
        is_approximate = self._is_approximate(baseline)
        if is_approximate and not baseline.resembles(self._expected(baseline)):
            return self._unrehearsed("needs something that is not in the log")
        if self._reproduces(baseline) and not may_store_anew:
            return self._compared(new, None)
        probes = _Probes(baseline, is_approximate=is_approximate)
        if not is_approximate:
            await self._shaken(visit, probes)
        if new.host.unanswered:
            new = await self._performer.new(noise=probes.of_requests)
        return self._compared(new, probes)

    async def _of_same_work(self, visit: Visit, new: Performance) -> Verdict:
        """An unchanged node has deviated from the log. If it reads what another version of the
        workflow has changed, such as a name, that shows beside the recorded version."""
        if visit.program is not new.host.run.program and not self._was_a_race:
            old = await self._performer.old(visit)
            if not old.agrees_with(new) and old.agrees_with(await self._performer.old(visit)):
                return await self._as_other_work()
        if not self._is_approximate(new):
            return self._compared(new, await self._shaken(visit, _Probes(new)))
        if not visit.has_requests:
            probes = await self._shaken(visit, _Probes(new))
            if self._reproduces(new, probes):
                return self._compared(new, probes)
        is_by_state = new.host.shared.names_read and new.is_complete
        return structs.replace(self._from_log(), is_in_doubt=not is_by_state)

    async def _as_other_work(self) -> Verdict:
        self._place.is_same_work = False
        return await self.verdict()

    def _is_approximate(self, baseline: Performance) -> bool:
        return baseline.host.has_guessed or self._place.reads_surroundings or self._was_a_race

    @property
    def _was_a_race(self) -> bool:
        """What the node did depended on a crash, or on which of several calls failed first."""
        calls = [each.finished for each in self._try.exchanges if each.stored]
        has_failed = any(each is None or each.result != "succeeded" for each in calls)
        return (len(calls) > 1 and has_failed) or not (self._visit and self._visit.is_exact)

    def _is_the_input(self, visit: Visit) -> bool:
        return visit.number == 1 and is_trigger(self._place.view().workflow.nodes[self._node])

    async def _shaken(self, visit: Visit, probes: "_Probes") -> "_Probes":
        for clock, seed in self._performer.shakes(visit, probes.baseline):
            if self._reproduces(probes.baseline, probes):
                break
            probes.shaken.append(await self._performer.old(visit, clock, seed))
        return probes

    # Comparing

    def _expected(self, performance: Performance) -> Result | None:
        """The log has no result for a try after which another came."""
        outcome = performance.outcome
        is_retried = outcome and self._place.is_tried_again_after(outcome)
        return None if is_retried else self._recorded

    def _reproduces(self, performance: Performance, probes: "_Probes | None" = None) -> bool:
        """With probes, it may deviate by noise."""
        expected = self._expected(performance)
        if probes is None:
            return performance.makes_the_recorded_requests and (
                expected is None or performance.gives(expected)
            )
        requests = [each.request for each in self._try.exchanges]
        plain = expected and plain_result(self._payloads, expected)
        return is_same(probes.of_requests.steadied(requests, performance.requests), requests) and (
            not plain or is_same(probes.of_result.steadied(plain, performance.plain), plain)
        )

    def _compared(self, new: Performance, probes: "_Probes | None") -> Verdict:
        host, outcome = new.host, new.outcome
        found = [*self._in_requests(new, probes)]
        verdict = Verdict(outcome, found, is_past_the_log=host.is_past_the_log, ends_at=host.time)
        if outcome is None:
            verdict.outcome = self._pinned() if host.unanswered else None
        elif not self._place.is_tried_again_after(outcome):
            found += self._in_shared_state(new, probes)
            if new.result and self._recorded and not new.gives(self._recorded):
                verdict.outcome = self._in_result(new, new.result, self._recorded, probes, found)
        return verdict

    def _in_requests(self, new: Performance, probes: "_Probes | None") -> Iterator[Difference]:
        script, payloads, node = new.script, self._payloads, self._node
        if not (script.recorded or script.new):
            return
        requests = [each.request for each in script.recorded]
        made = probes.of_requests.steadied(requests, new.requests) if probes else new.requests
        left: list[Exchange] = []
        for at, recorded in enumerate(script.recorded):
            if is_same(made[at], recorded.request):
                continue
            if asked := script.repeated.get(at):
                yield words.request_changed(payloads, node, recorded, asked, made[at])
            else:
                left.append(recorded)
        answerless = new.host.unanswered[: None if self._visit and self._visit.has_body else 1]
        others = [each for each in script.new if each not in new.host.unanswered]
        yield from words.new_requests(payloads, node, [*answerless, *others], left, answerless)
        if left and new.is_complete and not script.new:
            yield words.requests_dropped(payloads, node, left)
        places = [*script.repeated]
        if self._visit and self._visit.has_body and places != sorted(places):
            yield words.requests_reordered(payloads, node, script.recorded, places)

    def _in_shared_state(self, new: Performance, probes: "_Probes | None") -> Iterator[Difference]:
        setting, written = self._setting, new.host.shared.written
        if not (written or self._seen or probes):
            return
        setting.shared |= self._seen | written
        setting.diverged |= {name: written[name] for name in written.keys() & setting.diverged}
        if self._visit and probes is None:
            return
        old = probes.baseline.host.shared.written if probes else {}
        before, after = ({**self._seen, **each} for each in (old, written))
        for name in sorted(before | after):
            if not is_same(before.get(name), after.get(name)):
                setting.diverged[name] = after.get(name)
                yield words.state_changed(self._node, name, before.get(name), after.get(name))

    def _in_result(
        self,
        new: Performance,
        result: Result,
        recorded: Result,
        probes: "_Probes | None",
        found: list[Difference],
    ) -> NodeOutcome:
        """Adds the differences to `found`, and gives the outcome without its noise."""
        then = plain_result(self._payloads, recorded)
        now = probes.of_result.steadied(then, new.plain) if probes else new.plain
        labels = recorded.notes.labels
        if self._visit and not self._visit.has_requests:
            node, labels = new.host.run.workflow.nodes[self._node], result.notes.labels
            now = as_n8n_keeps_it(node, then, now)
        if is_same(now, then):
            notes = structs.replace(result.notes, labels=labels)
            return outcome_with(self._node, structs.replace(recorded, notes=notes))
        workflow, is_origin = new.host.run.workflow, self._place.is_origin
        shown = self._payloads.secrets.mask([then, now])  # before a sentence cuts a secret in two
        found += words.result_changed(workflow, self._node, *shown, is_origin=is_origin)
        steadied = result if now is new.plain else with_values(self._payloads, result, now)
        return outcome_with(self._node, steadied)

    # Nodes that are not run

    def _from_log(self) -> Verdict:
        if self._recorded is None:
            return Verdict(None, is_past_the_log=True)
        self._setting.shared |= self._seen
        return Verdict(outcome_with(self._node, self._recorded), is_taken_from_log=True)

    def _unrehearsed(self, obstacle: str) -> Verdict:
        if self._place.is_same_work:
            return self._from_log()
        is_new = self._visit is None
        return Verdict(self._pinned(), [words.not_rehearsed(self._node, obstacle, is_new=is_new)])

    def _pinned(self) -> NodeOutcome | None:
        pin = self._setting.pins.get(self._node)
        return None if pin is None else outcomes.Returned(self._node, (pin,))


@dataclass
class _Probes:
    """The runs of the recorded version."""

    baseline: Performance
    shaken: list[Performance] = field(default_factory=list[Performance])
    is_approximate: bool = False

    @property
    def of_requests(self) -> Noise:
        shaken = [each.requests for each in self.shaken]
        return Noise(self.baseline.requests, shaken, self.is_approximate)

    @property
    def of_result(self) -> Noise:
        shaken = [each.plain for each in self.shaken]
        return Noise(self.baseline.plain, shaken, self.is_approximate)
