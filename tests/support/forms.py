"""Builds forms, and reads their pages as a browser without JavaScript would."""

import re
from html import unescape
from html.parser import HTMLParser

from .workflows import node

BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


def field(label, kind="text", *options, **more):
    listed = {"fieldOptions": {"values": [{"option": each} for each in options]}} if options else {}
    return {"fieldLabel": label, "fieldType": kind, **listed, **more}


def form_trigger(*fields, version=2.3, credentials=None, **parameters):
    """At `/form/apply`."""
    parameters = {"formTitle": "Apply", "formFields": {"values": list(fields)}} | parameters
    own = {"credentials": credentials} if credentials else {}
    return node("Apply", "formTrigger", version, parameters, webhookId="apply", **own)


def form_page(name, *fields, **parameters):
    return node(name, "form", 2.3, {"formFields": {"values": list(fields)}} | parameters)


def form_ending(name="End", **parameters):
    return node(name, "form", 2.3, {"operation": "completion"} | parameters)


def form_wait(name, *fields, **parameters):
    form = {"resume": "form", "formTitle": name, "formFields": {"values": list(fields)}}
    return node(name, "wait", 1.1, form | parameters)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    def entered(self):
        """What the inputs and lists would send, if nothing were changed."""
        sent, name = [], None
        for tag, given in self.elements:
            name = given["name"] if tag == "select" else name
            if tag == "option" and "selected" in given:
                sent.append((name, given["value"]))
            elif tag == "input" and given["type"] != "file":
                is_box = given["type"] in ("checkbox", "radio")
                sent += (
                    [(given["name"], given["value"])] if "checked" in given or not is_box else []
                )
        return sent


def answers(*values):
    """The parts for the fields in turn. None leaves one out, and a tuple is a file."""
    return [
        (f"field-{index}", *(value if isinstance(value, tuple) else [value]))
        for index, value in enumerate(values)
        if value is not None
    ]


def visit(server, url, parts=None):
    """What a browser ends up with, once it has followed the redirects. `url` is where that is."""
    reply = server.request("GET" if parts is None else "POST", url, None, BROWSER, parts=parts)
    if reply.status == 303:
        return visit(server, reply.headers["location"])
    reply.url = url
    return reply


def heading(reply):
    return unescape(re.search("<h1>(.*?)</h1>", reply.text, re.DOTALL)[1])
