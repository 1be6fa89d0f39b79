"""Loopback stand-ins for a few services, as scripts for `support.http.Server`, and their nodes."""

from .hosted import hosted
from .http import Answer

TOKEN = "token-5e3c7e7-0123456789"
SIGNED_IN = {"clientId": "me", "oauthTokenData": {"access_token": TOKEN}}
BOT = "4711:bot-5e3c7e7-0123456789"
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"

UPDATE = {"update_id": 1, "message": {"chat": {"id": 7}, "text": "hello"}}
OLD_NEWS = ("Old", "Mon, 01 Jan 2001 00:00:00 GMT")
NEWS = ("New", "Fri, 01 Jan 2100 00:00:00 GMT")


def locator(value, mode="name"):
    return {"__rl": True, "mode": mode, "value": value}


def github(operation, resource="issue", credential="githubApi", settings=None, **parameters):
    given = {"owner": locator("ada"), "repository": locator("engine"), **parameters}
    if credential == "githubOAuth2Api":
        given["authentication"] = "oAuth2"
    given |= {"resource": resource, "operation": operation}
    return hosted("github", 1.1, given, credential, **settings or {})


def new_issue(title="={{ $json.title }}", **options):
    return github("create", title=title, labels=[], assignees=[], **options)


def github_token(server):
    return {"server": server.url, "user": "ada", "accessToken": TOKEN}


def github_oauth(server, access="stale-access-token"):
    token = {"access_token": access, "refresh_token": "first-refresh-token", "token_type": "bearer"}
    client = {"clientId": "my-client", "clientSecret": "my-client-secret"}
    return {"server": server.url, **client, "oauthTokenData": token}


def issues(request):
    """Makes an issue of any title but `bad`, and lists five in pages of two."""
    if request.method == "POST":
        title = request.json["title"]
        return Answer({"message": "Validation Failed"}, 422) if title == "bad" else {"title": title}
    page = int(request.query.get("page", 1))
    more = {"Link": f'<{request.path}?page={page + 1}>; rel="next"'} if page < 3 else {}
    return Answer([{"number": n} for n in range(1, 6)][2 * page - 2 : 2 * page], headers=more)


def with_oauth(script):
    """Accepts only the token that it has given for the first refresh token."""

    def guarded(request):
        if request.path == "/login/oauth/access_token":
            if request.form.get("refresh_token") != "first-refresh-token":
                return Answer({"error": "invalid_grant"}, 400)
            return {"access_token": "fresh-access-token", "refresh_token": "second-refresh-token"}
        if request.headers["authorization"] != "Bearer fresh-access-token":
            return Answer({"message": "Bad credentials"}, 401)
        return script(request)

    return guarded


def metabase(request):
    """Trades a password for a session."""
    if request.path == "/api/session":
        return {"id": "session-5e3c7e7"}
    if request.headers["x-metabase-session"] != "session-5e3c7e7":
        return Answer("Unauthenticated", 401)
    card = request.path.removeprefix("/api/card/")
    return Answer({"message": "No such card"}, 404) if card == "404" else {"card": card}


def metabase_login(server):
    return {"url": server.url, "username": "ada", "password": "pass-5e3c7e7"}


def question(question_id="={{ $json.id }}", **settings):
    parameters = {"resource": "questions", "operation": "get", "questionId": question_id}
    return hosted("metabase", 1, parameters, "metabaseApi", **settings)


class Telegram:
    """Keeps one webhook, and takes messages and documents."""

    def __init__(self):
        self.webhook = {}

    def __call__(self, request):
        if not request.path.startswith(f"/bot{BOT}/"):
            return Answer({"ok": False, "description": "Unauthorized"}, 401)
        result = True
        match request.path.rpartition("/")[2]:
            case "getWebhookInfo":
                result = {"url": self.webhook.get("url", "")}
            case "setWebhook":
                self.webhook = request.json
            case "deleteWebhook":
                self.webhook = {}
            case "sendMessage":
                result = {"text": request.json["text"]}
            case "sendDocument":
                result = [[name, file, data.hex()] for name, file, data in request.parts if file]
        return {"ok": True, "result": result}


def telegram_bot(server):
    return {"baseUrl": server.url, "accessToken": BOT}


def telegram_trigger():
    parameters = {"updates": ["message"], "additionalFields": {}}
    return hosted("telegramTrigger", 1.2, parameters, "telegramApi", webhookId="bot-hook")


class Feed:
    def __init__(self, *entries):
        self.entries = list(entries)
        """Each is a title and a date."""

    def __call__(self, request):
        items = "".join(
            f"<item><title>{title}</title><pubDate>{date}</pubDate></item>"
            for title, date in self.entries
        )
        text = f'<rss version="2.0"><channel><title>News</title>{items}</channel></rss>'
        return Answer(text.encode(), headers={"Content-Type": "application/rss+xml"})


def feed_trigger(server, **time):
    times = {"item": [time or {"mode": "everyMinute"}]}
    return hosted("rssFeedReadTrigger", 1, {"feedUrl": server.url, "pollTimes": times})


def approval(name="App", **parameters):
    given = {"operation": "sendAndWait", "chatId": "7", "message": "Ship it?"}
    buttons = {"approvalOptions": {"values": {"approvalType": "double"}}}
    return hosted("telegram", 1.2, given | buttons | parameters, "telegramApi", name)
