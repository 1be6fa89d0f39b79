"""A client of the API that holds every exchange to the committed OpenAPI file."""

import json
import re
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator

from .server import InProcess

TOKEN = "a-token-for-the-tests"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}
OPENAPI_FILE = Path(__file__).parents[2] / "docs" / "openapi.json"


@cache
def _description():
    return json.loads(OPENAPI_FILE.read_text())


class Api(InProcess):
    def __init__(self, db, *documents, **options):
        super().__init__(db, *documents, token=TOKEN, **options)

    def __call__(self, method, path, body=None, status=200):
        reply = self.request(method, f"/api/v1{path}", None, AUTHORIZED, json=body)
        assert reply.status == status, reply.text
        (operation,) = (
            methods[method.lower()]
            for template, methods in _description()["paths"].items()
            if re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path.partition("?")[0])
        )
        if status != 200:
            _check(reply.json, _description()["components"]["responses"]["Problem"])
            return reply.json["error"]
        if body is not None:
            _check(body, operation["requestBody"])
        _check(reply.json, operation["responses"]["200"])
        return reply.json

    def ran(self, workflow, **body):
        """The id of a new run, once it has finished or waits for long."""
        name = self("POST", "/runs", {"workflow": workflow, **body})["id"]
        self.runs()
        return name


def _check(value, described):
    schema = described["content"]["application/json"]["schema"]
    Draft202012Validator(schema | {"components": _description()["components"]}).validate(value)
