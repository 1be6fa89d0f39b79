"""`stepfold rehearse` and `deploy --rehearse`."""

import json

import pytest

from support import chain, setter
from support.http import request_node


def shop(url, limit, **keys):
    size = f"={{{{ $json.kg > {limit} ? 'large' : 'small' }}}}"
    return chain(
        setter("Weigh", {"size": size}),
        request_node(f"={url}/{{{{ $json.size }}}}"),
        id="shop",
        **keys,
    )


@pytest.fixture
def ids(stepfold, stage, server):
    return stage.record(shop(server.url, 20), *({"kg": kg} for kg in (1, 12, 15, 30)))


def test_it_groups_what_differs_and_changes_nothing(stepfold, server, ids):
    before = {path.name: path.read_bytes() for path in stepfold.folder.glob("stepfold.db")}
    assert stepfold("rehearse", stepfold.file(shop(server.url, 20))).stdout == (
        "4 of 4 runs are the same.\n"
    )
    file = stepfold.file(shop(server.url, 10))
    assert stepfold("rehearse", file, status=1).stdout.splitlines()[:8] == [
        "2 of 4 runs are the same.",
        "",
        f"In 2, such as {ids[2]}:",
        "  Weigh gives other data.",
        '    item 0.size: "large", was "small"',
        f"  Fetch would GET {server.url}/large, which the log cannot answer.",
        f'    url: "{server.url}/large", was "{server.url}/small"',
        "    │ {",
    ]
    runs = stepfold.json("rehearse", file, ids[0], ids[1], status=1)["runs"]
    assert [(run["id"], run["same"], len(run["differences"])) for run in runs] == [
        (ids[0], True, 0),
        (ids[1], False, 2),
    ]
    assert len(stepfold.json("rehearse", file, "--limit", 1)["runs"]) == 1
    assert len(stepfold.json("rehearse", file, "--containing", "large")["runs"]) == 1
    assert len(server.requests) == 4
    assert {name: (stepfold.folder / name).read_bytes() for name in before} == before


def test_exported_runs_need_no_database(stepfold, server, ids):
    (stepfold.folder / "recorded").mkdir()
    for each in ids[:2]:
        stepfold("export", each, "-o", f"recorded/{each}.stepfold.json")
    elsewhere = "--db", "none.db"
    stepfold("rehearse", stepfold.file(shop(server.url, 20)), "recorded", *elsewhere)
    file = stepfold.file(shop(server.url, 10))
    stepfold("rehearse", file, f"recorded/{ids[0]}.stepfold.json", *elsewhere)
    stepfold("rehearse", file, "recorded", *elsewhere, status=1)
    assert not [*stepfold.folder.glob("none.db*")]


def test_bad_input_is_named(stepfold, server, ids):
    file, copy = stepfold.file(shop(server.url, 20)), shop(server.url, 20) | {"id": "copy"}
    stepfold("erase", ids[0])
    for words, cause in [
        ((stepfold.file(copy, "copy.json"),), "there are no runs of 'copy'"),
        ((file, "--status", "error"), "no run matches"),
        ((file, ids[0]), "has been erased"),
        ((file, "gone.json"), "gone.json: cannot read it"),
        ((file, file), "not an exported run"),
        ((file, "--pin", f"Fech={file}"), "Did you mean 'Fetch'?"),
    ]:
        assert cause in stepfold("rehearse", *words, status=2).stderr
    assert len(stepfold.json("rehearse", "copy.json", "--of", "shop")["runs"]) == 3


def test_each_workflow_of_an_export_has_its_own_runs(stepfold, stage, server, ids):
    stage.record(chain(setter("A", {"n": "1"}), id="other"))
    both = [shop(server.url, 20), chain(setter("A", {"n": "2"}), id="other")]
    runs = json.loads(stepfold("rehearse", stepfold.file(both), "--json", status=1).stdout)["runs"]
    assert [(run["workflow"], run["same"]) for run in runs] == [("shop", True)] * 4 + [
        ("other", False)
    ]


def test_a_deploy_is_rehearsed_first_and_an_accepted_difference_stops_no_later_one(
    stepfold, server, ids
):
    def deploy(limit, *options, status=0, **keys):
        return stepfold(
            "deploy", stepfold.file(shop(server.url, limit, **keys)), *options, status=status
        )

    assert "4 of 4 runs are the same" in deploy(20, "--rehearse").stdout
    assert "Nothing was deployed" in deploy(10, "--rehearse", status=1).stderr
    assert stepfold.json("workflows")[0]["version"] == 1
    deploy(10)
    assert "2 of 2 runs are the same" in deploy(10, "--rehearse", name="Renamed").stdout
    deploy(0, "--rehearse", status=1)
