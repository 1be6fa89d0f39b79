"""A workflow that is written wrongly is refused in words that say how to write it."""

from datetime import timedelta

import pytest

from stepfold import Flow, Refusal, RunFailed, workflow


def test_a_body_that_has_forgotten_its_flow_is_refused():
    async def signup(emails: list[str]) -> None: ...

    with pytest.raises(Refusal, match="first parameter is the Flow"):
        workflow(signup)


def test_a_body_that_has_forgotten_its_decorator_is_refused(stepfold_runtime):
    async def signup(flow: Flow) -> None: ...

    with pytest.raises(Refusal, match="Put @workflow on"):
        stepfold_runtime.start(signup)


def test_a_time_limit_in_the_place_of_a_signals_type_does_not_wait_for_ever(stepfold_runtime):
    @workflow
    async def signup(flow: Flow) -> None:
        await flow.wait_for("code", timedelta(days=1))

    with pytest.raises(RunFailed, match="given as timeout="):
        stepfold_runtime.result(stepfold_runtime.start(signup))
