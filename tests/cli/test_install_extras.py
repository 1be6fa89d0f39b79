"""What `nodes install --for` says when pip, and not npm, has what is lacking."""

import json

import pytest
from click.testing import CliRunner

from stepfold.cli.main import main
from stepfold.nodes.ai import extra
from stepfold.nodes.processes import nodejs
from support import chain, node


@pytest.mark.parametrize(
    ("needy", "lacking"),
    [
        (node("Tell", "slack", 2.2), "n8n"),
        (node("Tools", "@n8n/n8n-nodes-langchain.mcpClientTool", 1.2), "ai"),
    ],
)
def test_a_lacking_extra_is_named_and_nothing_is_fetched(tmp_path, monkeypatch, needy, lacking):
    for module in (extra, nodejs):
        monkeypatch.setattr(module, "find_spec", lambda _: None)
    monkeypatch.delitem(extra.sys.modules, "mcp", raising=False)
    monkeypatch.setenv("STEPFOLD_NODES_DIR", str(tmp_path / "nodes"))
    (file := tmp_path / "workflow.json").write_text(json.dumps(chain(needy)))
    words = ["nodes", "install", "--for", str(file), "--yes", "--db", str(tmp_path / "none.db")]

    done = CliRunner().invoke(main, words)
    assert (done.exit_code, [*tmp_path.iterdir()]) == (1, [file])
    assert f'pip install ".[{lacking}]"' in done.stderr
    assert json.loads(CliRunner().invoke(main, [*words, "--json"]).stdout)["extras"] == [lacking]
