from support import apps
from support.error_items import error_of
from support.http import Answer, Server


def test_a_hosted_node_gives_its_status(tmp_path):
    with Server(lambda _: Answer({"message": "Not Found"}, 404)) as server:
        error = error_of(tmp_path, apps.new_issue("one"), githubApi=apps.github_token(server))
    assert (error["name"], error["httpCode"]) == ("NodeApiError", "404")
    assert error["stack"].startswith(f"NodeApiError: {error['message']}\n")
