"""What n8n gives for a workflow that has a draft as well as a published version."""

import pytest

from support import chain, node, setter

PUBLISHED = chain(setter("Live", {"version": "published"}), id="pay", active=True)
DRAFT = chain(node("Unfinished", "madeUp"), id="pay", active=True)


def reply(draft=DRAFT):
    version = {part: PUBLISHED[part] for part in ("nodes", "connections")}
    return draft | {"versionId": "2", "activeVersionId": "1", "activeVersion": version}


def test_run_check_and_deploy_take_the_published_version_and_say_so(stepfold):
    file = stepfold.file(reply())
    done = stepfold("run", file)
    assert "Live" in done.stderr
    for said in (done.stderr, stepfold("check", file).stdout, stepfold("deploy", file).stdout):
        assert "the published version is used" in said


def test_each_workflow_of_a_list_is_taken_as_n8n_has_it(stepfold):
    listed = [
        reply(DRAFT | {"nodes": [], "connections": {}}),
        reply(PUBLISHED) | {"id": "unedited"},
        PUBLISHED | {"id": "new", "active": False, "activeVersionId": None, "activeVersion": None},
        PUBLISHED | {"id": "exported", "versionId": "1", "activeVersionId": "1"},
        PUBLISHED | {"id": "draft", "versionId": "2", "activeVersionId": "1"},
    ]
    report = stepfold.json("deploy", stepfold.file({"data": listed, "nextCursor": None}))
    found = {each["id"]: each for each in report["workflows"]}
    assert [name for name, each in found.items() if not each["active"]] == ["new"]
    assert [name for name, each in found.items() if each["notice"]] == ["pay", "draft"]
    assert "the published version is used" in found["pay"]["notice"]
    assert "export:workflow --published" in found["draft"]["notice"]


@pytest.mark.parametrize("version", ["1", {"versionId": "1"}])
def test_a_published_version_without_nodes_is_refused(stepfold, version):
    file = stepfold.file(PUBLISHED | {"activeVersion": version})
    assert '"activeVersion", has no list of nodes' in stepfold("run", file, status=2).stderr
