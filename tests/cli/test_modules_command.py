"""The packages are folders that the tests write. Only the bundler comes from npm's cache."""

import json

import pytest

from stepfold import RunFailed, Runtime, Workflow
from support import chain, code

SHOUT = """
    const shout = require('shout');
    require('shout/settings').end = '?';
    return { said: shout('hi'), quiet: require('shout/voices/quiet.js').default('HI') }"""


def package(folder, name, files, **manifest):
    manifest = {"name": name, "version": "1.0.0"} | manifest
    for path, text in (files | {"package.json": json.dumps(manifest)}).items():
        (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / name / path).write_text(text)
    return folder / name


def test_a_package_is_added_to_the_database_replaced_and_removed(stepfold, tmp_path):
    upper = package(
        tmp_path,
        "upper",
        {"main.js": "export const upper = (text) => text.toUpperCase()"},
        type="module",
        exports={"import": "./main.js"},
    )
    files = {
        "index.js": """
            try { require('fs') } catch {}
            module.exports = (text) => require('upper').upper(text) + require('./settings').end""",
        "settings.js": "exports.end = '!'",
        "voices/quiet.js": "export default (text) => text.toLowerCase()",
        "cli.js": "require('child_process')",
    }
    script = f"touch {tmp_path / 'ran'}"
    manifest = {
        "dependencies": {"upper": f"file:{upper}"},
        "scripts": dict.fromkeys(("preinstall", "postinstall", "prepare", "prepack"), script),
    }
    package(tmp_path, "shout", files, **manifest)
    file = stepfold.file(chain(code("Code", SHOUT)))
    assert "stepfold modules install shout`" in stepfold("check", file).stdout

    stepfold("modules", "install", "./shout")
    assert not (tmp_path / "ran").exists()
    added = {"name": "shout", "version": "1.0.0", "origin": "added"}
    assert added in stepfold.json("modules", "list")
    assert stepfold.json("check", file)[0]["needs"] == []
    other = stepfold.file(chain(code("Code", "require('shout/cli')")), "other.json")
    assert "no such part" in stepfold("check", other).stdout

    workflow = Workflow(dict, name="shouting").node("n8n-nodes-base.code", 2, {"jsCode": SHOUT})
    with Runtime(stepfold.db, [workflow]) as runtime:

        def result():
            return runtime.result(runtime.start(workflow, {}))

        assert result() == [{"said": "HI?", "quiet": "hi"}]
        package(tmp_path, "shout", {"voices/quiet.js": "export default () => 'new'"}, **manifest)
        stepfold("modules", "install", "./shout")
        assert result() == [{"said": "HI?", "quiet": "new"}]
        stepfold("modules", "remove", "shout")
        with pytest.raises(RunFailed, match="'shout' is not available"):
            result()
    assert "no package 'shout'" in stepfold("modules", "remove", "shout", status=2).stderr


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"index.js": "require('./a')", "a.js": "require('node:net')"}, 'own module "node:net"'),
        ({"index.js": "require('./fast.node')", "fast.node": ""}, "unfit has native code"),
        ({"index.js": "require('OUTSIDE')"}, "which is outside it"),
    ],
)
def test_a_package_that_needs_more_than_the_sandbox_is_refused(stepfold, tmp_path, files, cause):
    (outside := tmp_path / "private.json").write_text("{}")
    package(tmp_path, "unfit", {k: v.replace("OUTSIDE", str(outside)) for k, v in files.items()})
    assert cause in stepfold("modules", "install", "./unfit", status=2).stderr
    assert not stepfold.db.exists()
