import pytest

from support import apps
from support.hosted import run_hosted
from support.http import Answer, Server

pytestmark = pytest.mark.usefixtures("installed")


@pytest.mark.parametrize(
    ("label", "codec", "title"),
    [
        ("; charset=gb2312", "gbk", "朱镕"),
        ("; charset=euc-kr", "cp949", "똠방각하"),
        ("; charset=cp850", "cp850", "Größe"),
        ("", "cp1252", "Größe"),
    ],
)
def test_a_hosted_node_reads_a_reply_in_an_older_encoding(tmp_path, label, codec, title):
    body = f'{{"title": "{title}"}}'.encode(codec)
    answer = Answer(body, headers={"Content-Type": f"application/json{label}"})
    with Server(lambda _: answer) as server:
        token = apps.github_token(server)
        done = run_hosted(tmp_path, apps.new_issue(), [{"title": "a"}], githubApi=token)
    assert done.json() == [{"title": title}]


def test_half_a_surrogate_pair_is_replaced_in_a_name_as_in_a_value(tmp_path):
    body = rb'{"a\ud83d": "b\ude00", "whole": "\ud83d\ude00", "spelled": "\\ud83d"}'
    with Server(lambda _: Answer(body, headers={"Content-Type": "application/json"})) as server:
        token = apps.github_token(server)
        done = run_hosted(tmp_path, apps.new_issue(), [{"title": "a"}], githubApi=token)
    assert done.json() == [{"a\ufffd": "b\ufffd", "whole": "😀", "spelled": r"\ud83d"}]
