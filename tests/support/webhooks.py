"""Builds the workflows that the tests of webhooks and resume URLs call."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

from .running import Finished, complete
from .server import InProcess, webhook
from .workflows import chain, node

RUN = "Stepfold-Run"
HOOK = "/webhook/hook"


def respond(name="Respond", version=1.5, options=None, **parameters):
    return node(name, "respondToWebhook", version, parameters | {"options": options or {}})


def say(text, name="Respond"):
    return respond(name, respondWith="text", responseBody=text)


def tell_url(name="Tell"):
    """Answers with the run's resume URL."""
    return say("={{ $execution.resumeUrl }}", name)


def callback_wait(name="Wait", mode="onReceived", options=None, **parameters):
    given = {"resume": "webhook", "httpMethod": "POST", "responseMode": mode, **parameters}
    return node(name, "wait", 1.1, given | {"options": options or {}})


def pause(seconds, name="Pause"):
    return node(name, "wait", 1.1, {"amount": seconds})


def hooked(path, *nodes, mode="lastNode", **parameters):
    """A workflow that is named after its path."""
    return chain(*nodes, start=webhook(path, mode=mode, **parameters), id=path, name=path)


def at_once(*actions):
    """What each gives, from a thread of its own."""
    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(lambda action: action(), actions))


class Hooks(InProcess):
    _numbers = count()

    def add(self, *nodes, **parameters):
        """Deploys a workflow at a path of its own, which it gives."""
        name = f"hook{next(self._numbers)}"
        self.deploy(hooked(name, *nodes, **parameters))
        return f"/webhook/{name}"

    def post(self, path, *arguments, **options):
        return self.request("POST", path, *arguments, **options)

    def run_of(self, reply):
        """Once it has finished or waits for long."""
        complete(self.runtime.settled(reply.headers[RUN]))
        return Finished(self.runtime.store, reply.headers[RUN])
