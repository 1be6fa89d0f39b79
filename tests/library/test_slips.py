"""A workflow that is written wrongly is refused in words that say how to write it."""

from datetime import timedelta

import pytest

from stepfold import Flow, Refusal, RunFailed, VirtualRuntime, Workflow, workflow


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


def test_one_folder_that_is_not_in_a_list_does_not_allow_the_whole_disk(tmp_path):
    (allowed := tmp_path / "allowed").mkdir()
    for each in (allowed / "note.txt", tmp_path / "private.txt"):
        each.write_text("words")
    reading = Workflow(dict, "reading").node(
        "n8n-nodes-base.readWriteFile", 1, {"fileSelector": "={{ $json.path }}"}
    )

    with VirtualRuntime(tmp_path / "test.db", allow_files=str(allowed)) as runtime:
        assert runtime.result(runtime.start(reading, {"path": str(allowed / "note.txt")}))
        with pytest.raises(RunFailed, match="allow"):
            runtime.result(runtime.start(reading, {"path": str(tmp_path / "private.txt")}))
