"""What a backup and a migration do about the payloads that are in buckets."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from ..interface import MissingPayload, Store
from ..tables import TABLES_OF_RUNS, Tables
from .choice import BUCKETS, CHOICE, RUN_FOLDERS, runs_with_objects
from .pointers import pointers_of
from .sweeping import SWEEPS, UPLOADS


def check_objects(store: Store) -> None:
    """Reads each one. Raises `MissingPayload` for the first that is missing or has been changed."""
    for run in {run for _, run in runs_with_objects(store)}:
        try:
            for digest in pointers_of(store, run):
                store.payload(run, digest)
        except MissingPayload:
            if store.has_data(run):
                raise


def make_whole(
    copy: Store, original: Store, transaction: Callable[[], AbstractContextManager[Tables]]
) -> None:
    """Puts the data in the place of each of the copy's pointers, and makes it forget all buckets.

    So it needs none of the original's objects, and can never delete one.
    """
    for run in {run for _, run in runs_with_objects(copy)}:
        is_kept = copy.has_data(run)
        try:
            for digest in pointers_of(copy, run) if is_kept else ():
                with transaction() as tables:
                    statement = "update payloads set body = ? where run = ? and digest = ?"
                    tables.execute(statement, copy.payload(run, digest), run, digest)
        except MissingPayload:
            if original.has_data(run):
                raise
            with transaction() as tables:  # it has been erased or pruned since the copy was made
                tables.execute("delete from runs where id = ?", run)
                for table in TABLES_OF_RUNS:
                    tables.execute(f"delete from {table} where run = ?", run)
        if not is_kept:
            with transaction() as tables:
                tables.execute("delete from payloads where run = ?", run)

    with transaction() as tables:
        for records in (BUCKETS, CHOICE, RUN_FOLDERS, UPLOADS, SWEEPS):
            tables.execute("delete from records where scope = ?", records.scope)
