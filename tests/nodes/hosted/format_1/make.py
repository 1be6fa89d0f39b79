"""Writes runs that format 1 left in Send Email. Run it with stepfold 0.1.0, in a checkout of that:

PYTHONPATH=tests python PATH/TO/make.py
"""

import asyncio
import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from support import Stepfold, chain, wait_until
from support.hosted import Mailbox, database_with
from support.hosted_cases import email

PEOPLE = json.dumps([{"to": f"{name}@example.test"} for name in ("ada", "bob", "cy")])


class Stalling(Mailbox):
    async def handle_DATA(self, *given):
        await super().handle_DATA(*given)
        await asyncio.Future()


with tempfile.TemporaryDirectory() as folder:
    stepfold = Stepfold(Path(folder))
    sending = stepfold.file(chain(email(emailFormat="text", text="Hi")))
    asking = stepfold.file(chain(email(operation="sendAndWait", message="Well?")), "asking.json")
    with Mailbox() as mailbox:
        database_with(stepfold.folder, smtp=mailbox.credential)
        stepfold("run", asking, "--input", PEOPLE, "--key", "finished")
    stepfold("run", sending, "--input", PEOPLE, "--key", "failed", status=1)
    with Stalling() as mailbox:
        database_with(stepfold.folder, smtp=mailbox.credential)
        stepfold.start("run", sending, "--input", PEOPLE, "--key", "in flight")
        wait_until(lambda: mailbox.messages)
        stepfold.close()
    stepfold("credentials", "delete", "Mine")
    with closing(sqlite3.connect(stepfold.db)) as db:
        db.execute("vacuum into ?", [f"{folder}/whole.db"])
    whole = Path(folder, "whole.db").read_bytes()
    Path(__file__).with_name("mail.db.gz").write_bytes(gzip.compress(whole, mtime=0))
