"""`python tests/on_postgres.py COMMAND...` runs a script that drives `$STEPFOLD`, on PostgreSQL.

It starts a server, and sets STEPFOLD to a command that overrides any `--db` with a database there.
"""

import os
import shlex
import subprocess
import sys
from contextlib import closing

from support.command import COMMAND
from support.postgres import Postgres, query

if __name__ == "__main__":
    with closing(Postgres()) as server:
        url, stepfold = server.new_database(), os.environ.get("STEPFOLD", shlex.quote(COMMAND))
        wrapper = ["sh", "-c", f'exec {stepfold} "$@" --db {shlex.quote(url)}', "stepfold"]
        variables = {"STEPFOLD": shlex.join(wrapper), "STEPFOLD_KEY_FILE": f"{server.folder}/key"}
        status = subprocess.call(sys.argv[1:], env=os.environ | variables)
        print(f"PostgreSQL holds {query(url, 'select count(*) from runs')[0][0]:,} runs")
    sys.exit(status)
