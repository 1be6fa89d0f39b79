"""What a model wrote stays text in the message that the reviewer gets."""

import pytest

from support import apps, run
from support.hosted import Mailbox, database_with, hosted
from support.models import calls, in_turn
from support.reviews import review

pytestmark = pytest.mark.usefixtures("installed")

ORDER = "{{ $tool.parameters.order }}"


def ask(shop, reviewer, order):
    shop.model.chat = in_turn(calls(("Refund", {"toolParameters": {"order": order}})), "Done")
    assert run(shop.workflow(reviewer), db=shop.db).status == "waiting", shop.told


@pytest.mark.parametrize(
    ("message", "order", "sent"),
    [
        (f"=*Pay* {ORDER}", "a_b [1](http://x) *`", r"*Pay* a\_b \[1](http://x) \*\`"),
        (f"=*{ORDER}* {ORDER}", "a_b*c", r"*a_b*\**c* a\_b\*c"),
        (f"=```{ORDER}```", "a_b ``` c", "```\na_b \\u0060\\u0060\\u0060 c```"),
        (f"={{{{ '_Pay_' }}}} {ORDER}", "&lt; \u202e01", r"_Pay_ &lt; \u202e01"),
        (f"={ORDER}", "={{ 1 + 1 }}", "={{ 1 + 1 }}"),
    ],
)
def test_in_telegram(shop, message, order, sent):
    ask(shop, review(message=message, options={"appendAttribution": False}), order)
    assert shop.bot.requests[0].json["text"] == sent


def test_in_an_email(shop, tmp_path):
    given = {"fromEmail": "a@example.test", "toEmail": "b@example.test", "subject": "May I?"}
    reviewer = hosted("emailSendHitlTool", 2.1, given | {"message": f"=<b>{ORDER}</b>"}, "smtp")
    with Mailbox() as mailbox:
        database_with(tmp_path, smtp=mailbox.credential)
        ask(shop, reviewer, "1<!-- and 2 -->&lt;i&gt;")
    body = mailbox.messages[0].get_body(("html",)).get_content()
    assert "<b>1&lt;!-- and 2 --&gt;&amp;lt;i&amp;gt;</b>" in body


def test_in_slack(shop, server, tmp_path):
    server.script = lambda _: {"ok": True}
    database_with(tmp_path, slackApi={"accessToken": apps.TOKEN})
    given = {"select": "channel", "channelId": apps.locator("C01", "id")}
    ask(shop, hosted("slackHitlTool", 2.4, given, "slackApi"), "<http://x|1> <!channel>")
    text = server.requests[0].json["blocks"][1]["text"]["text"]
    assert text.endswith('{"order":"&lt;http://x|1&gt; &lt;!channel&gt;"}')


def test_in_discord(shop, server, tmp_path):
    server.script = lambda _: {"ok": True}
    database_with(tmp_path, discordBotApi={"botToken": apps.TOKEN})
    given = {"guildId": apps.locator("1", "id"), "channelId": apps.locator("2", "id")}
    given |= {"message": f"={ORDER} `{ORDER}`", "options": {"appendAttribution": False}}
    ask(shop, hosted("discordHitlTool", 2, given, "discordBotApi"), r"\[1](http://x) ||`")
    (embed,) = server.requests[0].json["embeds"]
    assert embed["description"] == r"\\\[1](http://x) \|\|\` `\[1](http://x) ||\u0060`"
