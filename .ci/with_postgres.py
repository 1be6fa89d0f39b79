"""Runs a command with `CASES_DB` naming an empty database, on a PostgreSQL of its own."""

import os
import subprocess
import sys

from support.postgres import new_database

if __name__ == "__main__":
    sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"CASES_DB": new_database()}))
